"""Turn the body of an HTTP request into a call's message: from JSON, or from plainly uploaded files."""

import json
from collections.abc import AsyncGenerator, Callable
from dataclasses import dataclass, field
from typing import Any

from google.protobuf import message_factory
from google.protobuf.descriptor import MethodDescriptor
from starlette.formparsers import MultiPartException, MultiPartParser
from starlette.requests import Request

from shapeseek.errors.arguments import invalid
from shapeseek.errors.limits import MAX_BATCH_ITEMS, MAX_FILTER_BYTES, refuse_above
from shapeseek.server.transport.http_json import PLAIN_OPTION, merge_json
from shapeseek.v1 import MAX_MESSAGE_BYTES, SERVICE, metadata

HTTP_METHODS = [one for one in SERVICE.methods if not (one.client_streaming or one.server_streaming)]
# Where each call takes its files, in order. Upsert makes an item of each.
SHAPE_FIELDS = {
    "Search": ["query"],
    "Inspect": ["query"],
    "Compare": ["first", "second"],
    "Upsert": ["items"],
}
_FLAGS = {"true": True, "1": True, "": True, "false": False, "0": False}


@dataclass
class Body:
    """The content of an HTTP request: its options, and either its named files or its JSON."""

    options: list[tuple[str, str]]
    """From the URL and from a form."""
    files: list[tuple[str, bytes]] = field(default_factory=list)
    json: bytes = b""

    @property
    def is_plain(self) -> bool:
        """Whether the caller asks for plain JSON values."""
        text = dict(self.options).get(PLAIN_OPTION, "false")
        if text.lower() not in _FLAGS:
            raise invalid(f"{PLAIN_OPTION} must be true or false, not {text[:60]!r}.")
        return _FLAGS[text.lower()]


async def read_body(request: Request, note_size: Callable[[int], None]) -> Body:
    """Read a request to its end, and tell `note_size` how many bytes have arrived so far."""

    async def within_limit() -> AsyncGenerator[bytes]:
        size = 0
        async for chunk in request.stream():
            refuse_above(size := size + len(chunk), MAX_MESSAGE_BYTES, "bytes in a request")
            note_size(size)
            yield chunk

    refuse_above(int(request.headers.get("content-length", 0)), MAX_MESSAGE_BYTES, "bytes in a request")
    body, kind = Body(request.query_params.multi_items()), request.headers.get("content-type", "").lower()
    if not kind.startswith("multipart/"):
        content = b"".join([chunk async for chunk in within_limit()])
        # curl calls any body a form, so the content decides. No image starts as JSON does.
        if not content or "json" in kind or content[:64].lstrip(b"\xef\xbb\xbf \t\r\n")[:1] in (b"{", b"["):
            body.json = content
        else:
            body.files.append(("", content))
        return body
    try:
        parser = MultiPartParser(
            request.headers, within_limit(), max_files=MAX_BATCH_ITEMS, max_part_size=MAX_FILTER_BYTES
        )
        form = await parser.parse()
    except (MultiPartException, ValueError) as error:
        raise invalid(f"The form cannot be read: {error}") from error
    for name, value in form.multi_items():
        if isinstance(value, str):
            body.options.append((name, value))
        else:
            body.files.append((value.filename or "", await value.read()))
    await form.close()
    return body


def message_of(method: MethodDescriptor, body: Body) -> Any:
    """Build a method's request message from a body, or raise INVALID_ARGUMENT."""
    message: Any = message_factory.GetMessageClass(method.input_type)()
    try:
        merge_json(json.loads(body.json.decode("utf-8-sig") or "{}"), message, body.is_plain)
        holders = [message, *_place_files(method.name, message, body.files)]
        for name, text in body.options:
            if name == PLAIN_OPTION:
                continue
            takers = [holder for holder in holders if name in holder.DESCRIPTOR.fields_by_name]
            if not takers:
                raise invalid(f"{method.name} has no option {name[:60]!r}.")
            if name == "id" and len(takers) > 1:
                raise invalid("`id` names one image, and there are several.")
            for taker in takers:
                _set(taker, name, text)
    except (ValueError, RecursionError) as error:
        cause = str(error)[:400].encode(errors="backslashreplace").decode()  # It may quote a lone surrogate.
        raise invalid(f"The request is no {method.input_type.name}: {cause}") from error
    return message


def _place_files(method: str, message: Any, files: list[tuple[str, bytes]]) -> list[Any]:
    """Put files into a message, and return the messages that hold shapes, whose fields are options too."""
    if method == "Upsert":
        for name, content in files:
            message.items.add(id=name, image=content)
        return list(message.items)
    shapes = [getattr(message, name) for name in SHAPE_FIELDS.get(method, [])]
    if files and len(files) != len(shapes):
        raise invalid(
            f"{method} takes {len(shapes)} uploaded files or a JSON object, and got {len(files)} files."
        )
    for shape, (_, content) in zip(shapes, files, strict=False):
        shape.image = content
    return shapes


def _set(message: Any, name: str, text: str) -> None:
    """Set a field from an option that is spelt as on the command line: `mode=figure`, `region=0,0,90,90`."""
    described = message.DESCRIPTOR.fields_by_name[name]
    value: Any = text
    if name == "metadata":
        if not isinstance(value := json.loads(text), dict):
            raise ValueError("metadata must be a JSON object")
        value = metadata.from_messages(message.metadata) | value
    elif name == "region":
        if len(numbers := text.split(",")) != 4:
            raise ValueError("region must be four numbers, such as 40,10,200,150")
        value = dict(zip(("x", "y", "width", "height"), numbers, strict=True))
    elif described.type == described.TYPE_BOOL:
        value = _FLAGS.get(text.lower(), text)
    elif described.is_repeated:
        value = [*getattr(message, name), text]
    merge_json({name: value}, message, plain=True)
