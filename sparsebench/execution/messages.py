"""What supervisor and worker say to each other: a line of JSON, then any binary parts it lists."""

import json
from collections.abc import Sequence
from typing import IO, Any, NamedTuple


class Message(NamedTuple):
    body: dict[str, Any]
    parts: Sequence[bytes] = ()


def _plain(value: Any) -> Any:
    return list(value) if isinstance(value, set | frozenset) else float(value)


def send(stream: IO[bytes], message: Message) -> None:
    sizes = [len(part) for part in message.parts]
    stream.write(json.dumps([message.body, sizes], default=_plain).encode() + b"\n")
    stream.writelines(message.parts)
    stream.flush()


def receive(stream: IO[bytes]) -> Message | None:
    """None once the other side has gone, even in the middle of a message."""
    line = stream.readline()
    if not line.endswith(b"\n"):
        return None
    body, sizes = json.loads(line)
    parts = [stream.read(size) for size in sizes]
    return Message(body, parts) if [len(part) for part in parts] == sizes else None
