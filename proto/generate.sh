#!/usr/bin/env bash
# Writes the Python code for the .proto files beside them, or into the folder given.
set -euo pipefail
cd "$(dirname "$0")"
out=${1:-.}
python -m grpc_tools.protoc -I . --python_out="$out" --grpc_python_out="$out" \
    --mypy_out="quiet:$out" --mypy_grpc_out="quiet:$out" shapeseek/v1/*.proto

# protoc makes its output demand runtimes as new as itself, though it uses nothing that the client's oldest lack.
# Take out those checks, and gRPC's registered methods, which came in 1.63. .ci/run tests the oldest versions.
sed -i -e '/import runtime_version/d' -e '/^_runtime_version\./,/^)$/d' "$out"/shapeseek/v1/*_pb2.py
sed -i -e '/^import warnings$/d' -e '/^GRPC_GENERATED_VERSION/,/^    )$/d' -e '/add_registered_method_handlers/d' \
    -e 's/_registered_method=True//' "$out"/shapeseek/v1/*_pb2_grpc.py
