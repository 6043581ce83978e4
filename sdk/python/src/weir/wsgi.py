"""Middleware for Flask, Django and any other WSGI application."""

import threading
from collections.abc import Callable, Iterable, Iterator
from http import HTTPStatus
from types import TracebackType
from urllib.parse import quote
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from ._errors import WeirError
from ._sync import Client
from ._visit import Middleware, Verdict, worth_renewing

__all__ = ["Limiter"]

_ExcInfo = tuple[type[BaseException], BaseException, TracebackType] | tuple[None, None, None]


class Limiter(Middleware[WSGIApplication, Client, WSGIEnvironment]):
    """Limits requests. A handler finds its ticket, which may be empty, in environ["weir.ticket"]."""

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        verdict = self._decide(environ)
        environ.setdefault("weir.ticket", "")
        if not verdict:
            return self.app(environ, start_response)
        ours = [(name.decode("latin-1"), value.decode("latin-1")) for name, value in verdict.headers]
        if verdict.status != 200:
            status = f"{verdict.status} {HTTPStatus(verdict.status).phrase}"
            start_response(status, [*ours, ("content-length", str(len(verdict.body)))])
            return [] if environ["REQUEST_METHOD"] == "HEAD" else [verdict.body]

        def start(
            status: str, own: list[tuple[str, str]], exc_info: _ExcInfo | None = None, /
        ) -> Callable[[bytes], object]:
            names = {name.lower() for name, _ in own}
            return start_response(status, [*own, *(pair for pair in ours if pair[0] not in names)], exc_info)

        if not verdict.ticket:
            return self.app(environ, start)
        environ["weir.ticket"] = verdict.ticket
        held = _HeldResponse(self.client, verdict)
        try:
            held.body = self.app(environ, start)
        except BaseException:
            held.close()
            raise
        return held

    def _decide(self, environ: WSGIEnvironment) -> Verdict | None:
        # WSGI has each byte of a request as one character.
        path = quote(environ.get("SCRIPT_NAME", "") + environ.get("PATH_INFO", ""), "/;=,@:+", "latin-1")
        query = environ.get("QUERY_STRING")
        uri = environ.get("RAW_URI") or environ.get("REQUEST_URI") or (f"{path}?{query}" if query else path)
        headers = [
            (name.removeprefix("HTTP_").replace("_", "-").lower().encode("latin-1"), value.encode("latin-1"))
            for name, value in environ.items()
            if name.startswith("HTTP_") and isinstance(value, str)
        ]
        peer = environ.get("REMOTE_ADDR") or ""
        visit = self._visit(environ, environ["REQUEST_METHOD"], uri.encode("latin-1"), peer, headers)
        return self.client.visit(visit) if visit else None


class _HeldResponse:
    """A response whose ticket is renewed until the server closes it, and is then settled."""

    def __init__(self, client: Client, verdict: Verdict) -> None:
        self.body: Iterable[bytes] = ()
        self._client, self._verdict = client, verdict
        self._ended = threading.Event()
        if verdict.renew_every:
            threading.Thread(target=self._renew, name="weir-renew", daemon=True).start()

    def __iter__(self) -> Iterator[bytes]:
        return iter(self.body)

    def close(self) -> None:
        try:
            if hasattr(self.body, "close"):
                self.body.close()
        finally:
            self._ended.set()
            self._attempt(self._client.settle)

    def _renew(self) -> None:
        while not self._ended.wait(self._verdict.renew_every) and self._attempt(self._client.renew):
            pass

    def _attempt(self, call: Callable[[str], object]) -> bool:
        """Report whether the ticket is still worth renewing."""
        try:
            call(self._verdict.ticket)
        except WeirError as error:
            return worth_renewing(error)
        return True
