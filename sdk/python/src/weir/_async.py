import asyncio
import contextlib
from collections import deque
from collections.abc import Coroutine
from functools import cached_property
from typing import Any, Self

from ._commands import Operations
from ._errors import WeirError
from ._failover import Failover, Tries
from ._resp import OtherProtocol, Parser, Reply, Word
from ._result import Result, read_result
from ._visit import Verdict, Visit

# Bounds the calls in flight. The excess fails at once.
_MAX_IN_FLIGHT = 32_768
# Silence is counted in ticks and not by the clock, so a blocked event loop is not blamed on the node.
_TICKS_PER_TIMEOUT = 16


class _Connection:
    """One connection to one node. Calls share its writes, and are answered in order."""

    def __init__(self, failover: Failover, wait: float = 0) -> None:
        """wait is how long the node may rightly hold an answer back."""
        self.loop = asyncio.get_running_loop()
        self.ended = False
        self.due: deque[asyncio.Future[tuple[Reply, bool]]] = deque()
        self._failover, self._address, self._wait = failover, failover.address, wait
        self._unwritten: list[bytes] = []
        # It is set once the greeting is over.
        self._writer: asyncio.StreamWriter | None = None
        self._watchdog: asyncio.TimerHandle | None = None
        self._silent_ticks = 0
        self.task = self.loop.create_task(self._run())

    def ask(self, command: bytes) -> "asyncio.Future[tuple[Reply, bool]]":
        """Give a reply or an error, and whether the node may have seen the command."""
        future = self.loop.create_future()
        self.due.append(future)
        self._unwritten.append(command)
        if len(self.due) == 1:
            self._flush()
        elif len(self._unwritten) == 1:
            self.loop.call_soon(self._flush)
        if not self._watchdog:
            self._tick()
        return future

    def end(self, failure: WeirError) -> None:
        """End the connection, and fail its calls."""
        if self.ended:
            return
        self.ended = True
        if failure.code != "closed":
            self._failover.leave(self._address)
        self.task.cancel()
        while self.due:
            # Each caller raises its own, since an exception collects its traceback.
            self._deliver(WeirError(failure.code, failure.message))

    async def _run(self) -> None:
        address, writer = self._address, None
        try:
            reader, writer = await asyncio.open_connection(address.host, address.port, ssl=self._failover.tls)
            parser, greeting = Parser(), self._failover.greeting(address)
            with contextlib.suppress(StopIteration):
                writer.write(next(greeting))
                while True:
                    writer.write(greeting.send((await self._read(reader, parser))[0]))
            self._writer = writer
            self._flush()
            while True:
                for reply in await self._read(reader, parser):
                    self._deliver(reply)
        except (OSError, OtherProtocol, WeirError) as cause:
            self.end(address.failure(cause))
        finally:
            self.end(WeirError("closed", "the connection's task was stopped"))
            if writer:
                writer.transport.abort()

    async def _read(self, reader: asyncio.StreamReader, parser: Parser) -> list[Reply]:
        while chunk := await reader.read(64 << 10):
            self._silent_ticks = 0
            if replies := parser.feed(chunk):
                return replies
        raise ConnectionError("the node closed the connection")

    def _flush(self) -> None:
        if self._writer and self._unwritten and not self.ended:
            self._writer.write(b"".join(self._unwritten))
            self._unwritten.clear()

    def _deliver(self, reply: Reply) -> None:
        if self.due and not (future := self.due.popleft()).cancelled():
            future.set_result((reply, self._writer is not None))

    def _tick(self) -> None:
        tick = self._failover.timeout / _TICKS_PER_TIMEOUT
        self._watchdog = None
        if self._silent_ticks > _TICKS_PER_TIMEOUT / 2 + (self._wait / tick if self._writer else 0):
            self.end(self._address.failure(TimeoutError("the node is silent")))
        elif self.due:
            self._silent_ticks += 1
            self._watchdog = self.loop.call_later(tick, self._tick)


class AsyncClient(Operations[Coroutine[Any, Any, Result]]):
    """A client of a Weir cluster for asyncio. Make one and share it: calls made at the same time share writes."""

    _shared: _Connection | None = None

    @cached_property
    def _waiting(self) -> set[_Connection]:
        """The connections with one call each, which is waiting."""
        return set()

    async def visit(self, visit: Visit) -> Verdict:
        """Have a node decide a visitor's HTTP request, and word the response. The middleware is built on this."""
        reply = await self._persist(visit.words(self._check_id()), optional=True)
        return visit.verdict(reply, self._degraded.allowed)

    async def close(self) -> None:
        """Close the connections. Calls in flight fail with the code closed."""
        self._failover.closed = True
        for connection in [self._shared, *self._waiting]:
            if connection and connection.loop is asyncio.get_running_loop():
                connection.end(WeirError("closed", "the client is closed"))
                await asyncio.wait([connection.task])

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _ready(self, result: Result) -> Result:
        return result

    async def _call(self, words: list[Word], on_outage: Result | None = None, wait: float = 0) -> Result:
        reply = await self._persist(words, on_outage is not None, wait)
        if reply is None:
            assert on_outage is not None
            return on_outage
        return read_result(reply)

    async def _persist(self, words: list[Word], optional: bool, wait: float = 0) -> "Reply | None":
        """Try node after node. If none answers, return None where the reply is optional."""
        try:
            tries = Tries(self._failover, words, wait)
            while True:
                reply, sent = await (self._attempt_alone(tries) if tries.wait else self._attempt(tries))
                if not isinstance(reply, WeirError):
                    tries.succeeded()
                    return reply
                await asyncio.sleep(tries.failed(reply, sent))
        except WeirError as error:
            if optional and error.code == "unavailable":
                return None
            raise

    async def _attempt(self, tries: Tries) -> tuple[Reply, bool]:
        if self._failover.closed:
            raise WeirError("closed", "the client is closed")
        shared = self._shared
        if not shared or shared.ended or shared.loop is not asyncio.get_running_loop():
            shared = self._shared = _Connection(self._failover)
        if len(shared.due) >= _MAX_IN_FLIGHT:
            raise WeirError("unavailable", "too many calls are in flight")
        if tries.patience == self._failover.timeout / 2:
            return await shared.ask(tries.command)  # the watchdog bounds it
        try:
            return await asyncio.wait_for(shared.ask(tries.command), tries.patience)
        except TimeoutError:
            return WeirError("unavailable", "no node answered in time"), True

    async def _attempt_alone(self, tries: Tries) -> tuple[Reply, bool]:
        """A wait has a connection to itself, since the answers of later calls would queue behind it."""
        connection = _Connection(self._failover, tries.wait)
        self._waiting.add(connection)
        try:
            return await connection.ask(tries.command)
        finally:
            self._waiting.remove(connection)
            connection.end(WeirError("closed", "the wait is over"))
