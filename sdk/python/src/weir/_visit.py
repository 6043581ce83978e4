"""What the ASGI and WSGI middleware share. The node does the rest."""

import hashlib
import json
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Generic, NamedTuple, TypeVar, cast

from ._commands import Check, check_words, option_words
from ._errors import WeirError, logger
from ._resp import Reply, Word
from ._result import UNAVAILABLE

Headers = list[tuple[bytes, bytes]]

# Only the routes of a policy file can key on these.
_CREDENTIALS = (b"authorization", b"proxy-authorization", b"cookie")


def credential(secret: str | bytes | None) -> str:
    """Return the key under which to limit a secret without storing it, as a route's header:NAME does."""
    if not secret:
        return ""
    return "sha256:" + hashlib.sha256(secret.encode() if isinstance(secret, str) else secret).hexdigest()


class Verdict(NamedTuple):
    """What to answer a visitor. The status is 200 to let it pass. The headers are for any response."""

    status: int
    headers: Headers
    body: bytes = b""
    ticket: str = ""
    """Settle it when the response ends."""
    renew_every: float = 0
    """Until then renew it after this many seconds, unless that is zero."""


class Visit(NamedTuple):
    """A visitor's HTTP request, and how to limit it."""

    method: str
    uri: bytes
    peer: str
    headers: Headers
    """With names in lower case."""
    checks: Sequence[Check] | None
    """Without checks, the routes of the node's policy file apply."""
    flags: dict[str, bool]

    def words(self, id: str | None) -> list[Word]:
        words: list[Word] = ["WEIR.HTTP", self.method, self.uri, self.peer, *option_words({**self.flags, "id": id})]
        for name, value in self.headers:
            if self.checks is None or name not in _CREDENTIALS:
                words += ["HEADER", name, value]
        return words + check_words(self.checks or ())

    def verdict(self, reply: "Reply | None", fail_open: bool) -> Verdict:
        """Read a node's reply. Without one, the failure mode decides."""
        if reply is not None:
            status, pairs, body, ticket, renew_ms = cast("tuple[int, Headers, bytes, bytes, int]", reply)
            return Verdict(status, [(name, value) for name, value in pairs], body, ticket.decode(), renew_ms / 1000)
        if fail_open:
            return Verdict(200, [])
        headers = [(b"cache-control", b"no-store"), (b"content-type", b"application/problem+json")]
        if origin := dict(self.headers).get(b"origin"):
            headers += [(b"access-control-allow-origin", origin), (b"access-control-allow-credentials", b"true")]
        problem = {"title": "Service Unavailable", "status": 503, "detail": UNAVAILABLE}
        return Verdict(503, headers, json.dumps(problem, separators=(",", ":")).encode() + b"\n")


App = TypeVar("App")
Client = TypeVar("Client")
Request = TypeVar("Request")


@dataclass
class Middleware(Generic[App, Client, Request]):
    """With neither policy nor checks, the routes of the node's policy file apply."""

    app: App
    client: Client
    policy: str | None = None
    """Checks each request against this policy."""
    key: Callable[[Request], str | None] | None = None
    """Gives that check's key. Without one, the client's address is the key. Pass a secret through credential."""
    checks: Callable[[Request], Sequence[Check]] | None = None
    """Gives a request's checks, which are atomic. With none it passes. An empty key means the client's address."""
    ietf_headers: bool = False
    """Adds the RateLimit and RateLimit-Policy fields."""
    named_headers: bool = False
    """Adds X-RateLimit-Limit-NAME, -Remaining-NAME and -Reset-NAME for each limit."""

    def __post_init__(self) -> None:
        if self.key if self.policy is None else self.checks:
            raise ValueError("give a policy and perhaps its key, or checks, or neither for the policy file's routes")

    def _visit(self, request: Request, method: str, uri: bytes, peer: str, headers: Headers) -> Visit | None:
        """Return None for a request that has no checks."""
        checks = self.checks(request) if self.checks else None
        if self.policy is not None:
            checks = [Check(policy=self.policy, key=(self.key(request) if self.key else None) or "")]
        if checks is not None and not checks:
            return None
        flags = {"ietf": self.ietf_headers, "named": self.named_headers, "preflight": self.key is not None}
        return Visit(method, uri, peer, headers, checks, flags)


def worth_renewing(error: WeirError) -> bool:
    """Note why a ticket was not renewed or settled. After a conflict, it has been settled or has run out."""
    if error.code != "conflict":
        logger.warning("a ticket was not renewed or settled, so its slots last until their lease ends: %s", error)
    return error.code != "conflict"
