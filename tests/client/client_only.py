"""Make each kind of call with the client-only package. .ci/run does so on the oldest gRPC and protobuf."""

import asyncio
import sys

from shapeseek.client import AsyncClient, Client, Item, NotFoundError, Query

WEDGE, METADATA = [(0, 0), (4, 0), (0, 3)], {"tags": ["a", 1, 2.5, None], "size": {"x": True}}


async def count(address):
    async with AsyncClient(address, collection="floor") as client:
        return await client.count()


with Client(sys.argv[1], collection="floor") as client:
    client.upsert([Item("a", polygon=WEDGE, metadata=METADATA)], wait=True)
    found, missing = client.search_many([Query(polygon=WEDGE), Query(id="b")])
    assert (found.hits[0].metadata, type(missing)) == (METADATA, NotFoundError)
    assert client.compare(Query(id="a"), Query(polygon=WEDGE)).median.distance == 0
    assert (len(client.inspect(id="a").outlines), client.duplicates()) == (1, [])
    assert client.status().indexer_running
    assert asyncio.run(count(sys.argv[1])) == 1
    try:
        client.get("b")
    except NotFoundError as error:
        assert error.reason == "IMAGE_NOT_FOUND"
    else:
        sys.exit("A missing image raised no error.")
