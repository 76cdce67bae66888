"""Store two shapes and search with a picture: python search.py IMAGE"""

import os
import sys

from shapeseek.client import Client, Item

address = os.environ.get("SHAPESEEK_SERVER", "127.0.0.1:50051")

with Client(address, collection="python-example", api_key=os.environ.get("SHAPESEEK_API_KEY")) as client:
    client.upsert(
        [
            Item("wedge", polygon=[(0, 0), (4, 0), (0, 3)], metadata={"kind": "part"}),
            Item("square", polygon=[(0, 0), (1, 0), (1, 1), (0, 1)], metadata={"kind": "part"}),
        ],
        wait=True,
    )
    for hit in client.search(image=sys.argv[1], k=2, filter={"kind": "part"}).hits:
        print(hit.id, round(hit.score, 2))
