"""Middleware for FastAPI, Starlette, Django and any other ASGI application."""

import asyncio
from collections.abc import Awaitable, Callable, MutableMapping
from typing import Any
from urllib.parse import quote

from ._async import AsyncClient
from ._errors import WeirError
from ._visit import Headers, Middleware, Verdict, worth_renewing

__all__ = ["Limiter"]

# As the ASGI frameworks define them.
Scope = MutableMapping[str, Any]
Message = MutableMapping[str, Any]
Receive = Callable[[], Awaitable[Message]]
Send = Callable[[Message], Awaitable[None]]
App = Callable[[Scope, Receive, Send], Awaitable[None]]


class Limiter(Middleware[App, AsyncClient, Scope]):
    """Limits requests and WebSocket handshakes. A handler's ticket, if any, is scope["weir.ticket"]."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        verdict = await self._decide(scope)
        scope.setdefault("weir.ticket", "")
        if not verdict:
            await self.app(scope, receive, send)
        elif verdict.status != 200:
            await _deny(scope, verdict, send)
        elif verdict.ticket:
            scope["weir.ticket"] = verdict.ticket
            await self._hold(verdict, scope, receive, _with_headers(verdict, send))
        else:
            await self.app(scope, receive, _with_headers(verdict, send))

    async def _decide(self, scope: Scope) -> Verdict | None:
        if scope["type"] not in ("http", "websocket"):
            return None
        uri = scope.get("raw_path") or quote(scope["path"]).encode()
        if scope.get("query_string"):
            uri += b"?" + scope["query_string"]
        peer, port = scope.get("client") or ("", None)
        headers = [(name.lower(), value) for name, value in scope["headers"]]
        if port == 0:
            headers = _as_sent_by(peer, headers)
        visit = self._visit(scope, scope.get("method", "GET"), uri, peer, headers)
        return await self.client.visit(visit) if visit else None

    async def _hold(self, verdict: Verdict, scope: Scope, receive: Receive, send: Send) -> None:
        ended = asyncio.Event()
        # A task of its own settles even if this one is cancelled.
        keeper = asyncio.create_task(self._keep(verdict, ended))
        try:
            await self.app(scope, receive, send)
        finally:
            ended.set()
            await asyncio.shield(keeper)

    async def _keep(self, verdict: Verdict, ended: asyncio.Event) -> None:
        """Renew a ticket until the response has ended, and then settle it."""
        interval = verdict.renew_every or None
        while not ended.is_set():
            try:
                await asyncio.wait_for(ended.wait(), interval)
            except TimeoutError:
                if not await _attempt(self.client.renew(verdict.ticket)):
                    interval = None
        await _attempt(self.client.settle(verdict.ticket))


def _as_sent_by(peer: str, headers: Headers) -> Headers:
    """Take a peer, and the proxies after it, off X-Forwarded-For.

    Uvicorn replaces the peer with an entry of that header, and gives it port 0. Left there, the
    entry would look to the node like the word of a proxy that it does not trust.
    """
    forwarded_for = b"x-forwarded-for"
    entries = [entry.strip() for name, value in headers if name == forwarded_for for entry in value.split(b",")]
    if peer.encode() not in entries:
        return headers
    while entries.pop() != peer.encode():
        pass
    others = [pair for pair in headers if pair[0] != forwarded_for]
    return [*others, (forwarded_for, b", ".join(entries))] if entries else others


async def _attempt(call: Awaitable[object]) -> bool:
    """Report whether the ticket is still worth renewing."""
    try:
        await call
    except WeirError as error:
        return worth_renewing(error)
    return True


def _with_headers(verdict: Verdict, send: Send) -> Send:
    async def send_with_headers(message: Message) -> None:
        if message["type"] in ("http.response.start", "websocket.accept"):
            own = list(message.get("headers") or ())
            names = {name.lower() for name, _ in own}
            message = {**message, "headers": own + [pair for pair in verdict.headers if pair[0] not in names]}
        await send(message)

    return send_with_headers


async def _deny(scope: Scope, verdict: Verdict, send: Send) -> None:
    if scope["type"] == "websocket":
        await send({"type": "websocket.close"})  # which the server answers with a 403
        return
    headers = [*verdict.headers, (b"content-length", b"%d" % len(verdict.body))]
    await send({"type": "http.response.start", "status": verdict.status, "headers": headers})
    await send({"type": "http.response.body", "body": verdict.body})
