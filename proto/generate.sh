#!/usr/bin/env bash
# Writes the Python code for the .proto files beside them, or into the folder given.
set -euo pipefail
cd "$(dirname "$0")"
out=${1:-.}
python -m grpc_tools.protoc -I . --python_out="$out" --grpc_python_out="$out" \
    --mypy_out="quiet:$out" --mypy_grpc_out="quiet:$out" shapeseek/v1/*.proto
