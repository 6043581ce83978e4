import logging
from typing import Literal

logger = logging.getLogger("weir")

Code = Literal[
    "invalid", "unknown_policy", "conflict", "unauthenticated", "forbidden", "not_weir", "unavailable", "closed"
]

_CODES: dict[str, Code] = {
    "NOPOLICY": "unknown_policy",
    "CONFLICT": "conflict",
    "NOAUTH": "unauthenticated",
    "WRONGPASS": "unauthenticated",
    "NOPERM": "forbidden",
    "UNAVAILABLE": "unavailable",
    "UNKNOWN": "unavailable",
}


class WeirError(Exception):
    """Why an operation failed. Being over a limit is a result, never an error.

    Its code is one of:

    - invalid, unknown_policy: the request is wrong, and nothing was charged.
    - conflict: its id was used with other arguments, or its ticket's lease has run out.
    - unauthenticated, forbidden: the token is wrong, or too weak.
    - not_weir: an address is not the --resp port of a Weir node.
    - unavailable: no node gave an answer. The operation may have been applied.
    - closed: the client was closed.
    """

    def __init__(self, code: Code, message: str) -> None:
        super().__init__(code, message)
        self.code = code
        self.message = message

    def __str__(self) -> str:
        return self.message


def error_of(line: str) -> WeirError:
    """Return the error for a node's error line, whose first word is its kind."""
    word, _, message = line.partition(" ")
    return WeirError(_CODES.get(word, "invalid"), message)
