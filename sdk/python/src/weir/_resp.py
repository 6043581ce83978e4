"""The Redis protocol, as far as Weir uses it."""

import re
from collections.abc import Sequence
from typing import TypeAlias

from ._errors import WeirError, error_of

Word: TypeAlias = str | bytes | int
Reply: TypeAlias = "int | bytes | WeirError | list[Reply]"

# A node ends a connection that exceeds these, which would pass for an outage.
_MAX_COMMAND_BYTES = 4 << 20
_MAX_WORDS = 32 << 10

# The answer to an allowed check, which is worth reading in one step.
_SIX_INTEGERS = re.compile(rb"\*6\r\n" + rb":(\d+)\r\n" * 6)


def encode(words: Sequence[Word]) -> bytes:
    parts = [b"*%d\r\n" % len(words)]
    for word in words:
        if isinstance(word, str):
            word = word.encode("utf-8", "surrogatepass")
        elif isinstance(word, int):
            word = b"%d" % word
        elif not isinstance(word, bytes):
            raise WeirError("invalid", f"expected a string or a whole number, and got {type(word).__name__}")
        parts.append(b"$%d\r\n%b\r\n" % (len(word), word))
    command = b"".join(parts)
    if len(command) > _MAX_COMMAND_BYTES or len(words) > _MAX_WORDS:
        raise WeirError("invalid", "the request is too large; a command has at most 4 MiB and 32,768 words")
    return command


class OtherProtocol(Exception):
    """The input is not RESP."""


class _Incomplete(Exception):
    """The input ends within a reply."""


class Parser:
    """Cuts a connection's input into replies."""

    def __init__(self) -> None:
        self._unread = b""

    def feed(self, chunk: bytes) -> list[Reply]:
        """Return the replies that are now whole."""
        data, at, replies = self._unread + chunk, 0, []
        try:
            while at < len(data):
                reply, at = _parse(data, at)
                replies.append(reply)
        except _Incomplete:
            pass
        except ValueError as error:
            raise OtherProtocol from error
        self._unread = data[at:]
        return replies


def _parse(data: bytes, at: int) -> tuple[Reply, int]:
    """Return the reply at an offset, and the offset after it."""
    if match := _SIX_INTEGERS.match(data, at):
        return list(map(int, match.groups())), match.end()
    kind = data[at : at + 1]
    if kind not in b":$*+-":
        raise OtherProtocol
    end = data.find(b"\r\n", at)
    if end < 0:
        raise _Incomplete
    line, at = data[at + 1 : end], end + 2
    if kind == b":":
        return int(line), at
    if kind == b"$":
        end = at + int(line)
        if end + 2 > len(data):
            raise _Incomplete
        return data[at:end], end + 2
    if kind == b"*":
        items = []
        for _ in range(int(line)):
            item, at = _parse(data, at)
            items.append(item)
        return items, at
    return (line if kind == b"+" else error_of(line.decode(errors="replace"))), at
