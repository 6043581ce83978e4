"""sdk/test runs this, with NODES and TOKEN set."""

import asyncio
import os

from weir import AsyncClient, asgi


def test_a_websocket_handshake_is_limited() -> None:
    sent: list[asgi.Message] = []

    async def accept(scope: asgi.Scope, receive: asgi.Receive, send: asgi.Send) -> None:
        await send({"type": "websocket.accept"})

    async def receive() -> asgi.Message:
        return {"type": "websocket.connect"}

    async def send(message: asgi.Message) -> None:
        sent.append(message)

    async def main() -> None:
        async with AsyncClient(os.environ["NODES"].split(","), token=os.environ["TOKEN"], timeout=30) as client:
            app = asgi.Limiter(accept, client, policy="two")
            for _ in range(3):
                await app({"type": "websocket", "path": "/", "headers": [], "client": ("192.0.2.1", 9)}, receive, send)

    asyncio.run(main())
    assert [message["type"] for message in sent] == ["websocket.accept", "websocket.accept", "websocket.close"]
    assert (b"x-ratelimit-remaining", b"1") in sent[0]["headers"]
