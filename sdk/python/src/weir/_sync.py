import contextlib
import os
import socket
import time
from functools import cached_property
from typing import Self

from ._commands import Operations
from ._errors import WeirError
from ._failover import Address, Failover, Tries
from ._resp import OtherProtocol, Parser, Reply, Word
from ._result import Result, read_result
from ._visit import Verdict, Visit

# Bounds the connections that are kept between calls.
_MAX_IDLE = 64


class _Connection:
    """One connection to one node, for one call at a time."""

    def __init__(self, failover: Failover, address: Address, patience: float) -> None:
        self.address = address
        # A child of a fork must not read its parent's answers.
        self.pid = os.getpid()
        self._parser = Parser()
        self._socket = socket.create_connection((address.host, address.port), patience)
        try:
            self._socket.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if failover.tls:
                self._socket = failover.tls.wrap_socket(self._socket, server_hostname=address.host)
            greeting = failover.greeting(address)
            with contextlib.suppress(StopIteration):
                command = next(greeting)
                while True:
                    command = greeting.send(self.ask(command, patience))
        except BaseException:
            self.close()
            raise

    def ask(self, command: bytes, patience: float) -> Reply:
        if patience != self._socket.gettimeout():
            self._socket.settimeout(patience)
        self._socket.sendall(command)
        while chunk := self._socket.recv(16 << 10):
            if replies := self._parser.feed(chunk):
                return replies[0]
        raise ConnectionError("the node closed the connection")

    def close(self) -> None:
        self._socket.close()


class Client(Operations[Result]):
    """A client of a Weir cluster. Make one and share it: it is safe across threads and forks."""

    @cached_property
    def _idle(self) -> list[_Connection]:
        return []

    def visit(self, visit: Visit) -> Verdict:
        """Have a node decide a visitor's HTTP request, and word the response. The middleware is built on this."""
        reply = self._persist(visit.words(self._check_id()), optional=True)
        return visit.verdict(reply, self._degraded.allowed)

    def close(self) -> None:
        """Close the connections. Later calls fail with the code closed."""
        self._failover.closed = True
        self._drop_idle()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def _ready(self, result: Result) -> Result:
        return result

    def _call(self, words: list[Word], on_outage: Result | None = None, wait: float = 0) -> Result:
        reply = self._persist(words, on_outage is not None, wait)
        if reply is None:
            assert on_outage is not None
            return on_outage
        return read_result(reply)

    def _persist(self, words: list[Word], optional: bool, wait: float = 0) -> "Reply | None":
        """Try node after node. If none answers, return None where the reply is optional."""
        try:
            tries = Tries(self._failover, words, wait)
            while True:
                reply, sent = self._attempt(tries)
                if not isinstance(reply, WeirError):
                    tries.succeeded()
                    return reply
                time.sleep(tries.failed(reply, sent))
        except WeirError as error:
            if optional and error.code == "unavailable":
                return None
            raise

    def _attempt(self, tries: Tries) -> tuple[Reply, bool]:
        """Return a reply or an error, and whether the node may have seen the command."""
        address, connection = self._failover.address, None
        try:
            connection = self._take(address) or _Connection(self._failover, address, tries.patience)
            reply = connection.ask(tries.command, tries.patience + tries.wait)
        except BaseException as cause:
            # After any interruption, its answer could reach the next caller.
            if connection:
                connection.close()
            if not isinstance(cause, OSError | OtherProtocol | WeirError):
                raise
            self._failover.leave(address)
            self._drop_idle()
            return address.failure(cause), connection is not None
        if len(self._idle) < _MAX_IDLE and not self._failover.closed:
            self._idle.append(connection)
        else:
            connection.close()
        return reply, True

    def _take(self, address: Address | None) -> _Connection | None:
        """Return an idle connection to an address, and close those that it finds before one."""
        while True:
            try:
                connection = self._idle.pop()
            except IndexError:
                return None
            if connection.address is address and connection.pid == os.getpid():
                return connection
            connection.close()

    def _drop_idle(self) -> None:
        self._take(None)
