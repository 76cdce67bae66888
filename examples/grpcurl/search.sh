#!/bin/sh
# Store two shapes and search with a picture: search.sh IMAGE
# grpcurl learns the API from the server, so it needs no .proto.
set -eu

call() {
    grpcurl -plaintext -expand-headers ${SHAPESEEK_API_KEY:+-H 'authorization: Bearer ${SHAPESEEK_API_KEY}'} \
        -d @ "${SHAPESEEK_SERVER:-127.0.0.1:50051}" "shapeseek.v1.ShapeSeekService/$1"
}

call Upsert >/dev/null <<JSON
{"collection": "grpcurl-example", "wait": true, "items": [
  {"id": "wedge", "polygon": {"xy": [0, 0, 4, 0, 0, 3]}, "metadata": {"kind": {"text": "part"}}},
  {"id": "square", "polygon": {"xy": [0, 0, 1, 0, 1, 1, 0, 1]}, "metadata": {"kind": {"text": "part"}}}]}
JSON

call Search <<JSON
{"collection": "grpcurl-example", "query": {"image": "$(base64 <"$1" | tr -d '\n')"}, "k": 2, "filter": "kind = part"}
JSON
