"""Which node to try, and when to give up. Both clients follow this, and it does no I/O."""

import math
import random
import re
import ssl
from collections.abc import Generator, Sequence
from time import monotonic
from typing import NamedTuple

from ._errors import WeirError, logger
from ._resp import OtherProtocol, Reply, Word, encode

_MIN_TIMEOUT = 0.02
# Bounds the nodes that may see one command.
_MAX_SENDS = 3
# The pause once every address has failed.
_PAUSE = 0.05
# How often one call looks for a node during an outage, while the others fail at once.
_PROBE_INTERVAL = 1.0

_ADDRESS = re.compile(r"(?:\[(.+)\]|([^\s:/,]+)):([0-9]+)")


class Address(NamedTuple):
    name: str
    host: str
    port: int

    def failure(self, cause: Exception) -> WeirError:
        """Return the error for a connection to this address that has failed."""
        if isinstance(cause, WeirError):
            return cause
        if isinstance(cause, OtherProtocol):
            return self.not_weir("it answers in another protocol")
        if isinstance(cause, ssl.SSLError) and cause.reason in ("WRONG_VERSION_NUMBER", "RECORD_LAYER_FAILURE"):
            return self.not_weir("it does not speak TLS")
        return WeirError("unavailable", f"{self.name}: {cause}")

    def not_weir(self, cause: str) -> WeirError:
        return WeirError("not_weir", f"{self.name} does not answer as a Weir node's --resp port: {cause}")


def _parse_address(text: str) -> Address:
    match = _ADDRESS.fullmatch(text.strip())
    if not match or not 0 < int(match[3]) <= 65535:
        raise ValueError(
            f'{text!r} in addrs is not an address; write host:port with no scheme, such as "127.0.0.1:7379"'
        )
    return Address(match[0], match[1] or match[2], int(match[3]))


class Failover:
    """What a client's calls share. Threads use it without a lock: a race only repeats a try."""

    def __init__(self, addrs: Sequence[str], token: str | None, tls: bool | ssl.SSLContext, timeout: float) -> None:
        if isinstance(addrs, str) or not addrs:
            raise ValueError("addrs must list a node's --resp address, such as ['127.0.0.1:7379']")
        if not _MIN_TIMEOUT <= timeout < math.inf:
            raise ValueError(f"timeout is {timeout}; give at least {_MIN_TIMEOUT} seconds")
        self.addresses = [_parse_address(text) for text in addrs]
        self.address = random.choice(self.addresses)
        self.tls = ssl.create_default_context() if tls is True else tls or None
        self.timeout = timeout
        self.closed = False
        self.answered_at = -math.inf
        # The cause of the outage, while there is one.
        self.outage = ""
        self.probe_at = 0.0
        self._token = (token or "").strip()

    def greeting(self, address: Address) -> Generator[bytes, Reply, None]:
        """Yield the commands that open a connection, and take their replies.

        The token is sent only to a server that says that it is Weir.
        """
        hello = yield encode(["HELLO"])
        if not isinstance(hello, list) or hello[:2] != [b"server", b"weir"]:
            raise address.not_weir(
                str(hello) if isinstance(hello, WeirError) else "it is another server of the Redis protocol"
            )
        if self._token:
            refusal = yield encode(["AUTH", self._token])
            if isinstance(refusal, WeirError):
                raise refusal
        # The first answer may be minutes away, if it is to a check that waits.
        self.outage = ""

    def leave(self, address: Address) -> None:
        """Move on from an address whose connection has failed."""
        if address is self.address:
            at = next(i for i, other in enumerate(self.addresses) if other is address)
            self.address = self.addresses[(at + 1) % len(self.addresses)]


class Tries:
    """The tries of one call."""

    __slots__ = (
        "_count",
        "_deadline",
        "_failover",
        "_probing",
        "_sends",
        "_start",
        "_wait",
        "_words",
        "command",
        "patience",
        "wait",
    )

    def __init__(self, failover: Failover, words: list[Word], wait: float) -> None:
        self._failover, self._words, self._wait = failover, words, wait
        self._start = now = monotonic()
        self._deadline = now + failover.timeout
        self._count = self._sends = 0
        self._probing = bool(failover.outage)
        self._prepare(now)
        if self._probing:
            if now < failover.probe_at:
                raise WeirError("unavailable", failover.outage)
            failover.probe_at = self._deadline + _PROBE_INTERVAL

    def _prepare(self, now: float) -> None:
        if self._failover.closed:
            raise WeirError("closed", "the client is closed")
        # How long the node may be silent at the next try, beside what is left of the wait.
        self.patience = min(self._failover.timeout / 2, self._deadline - now)
        self.wait = self._wait and max(self._start + self._wait - now, 0)
        self.command = encode([*self._words, "WAIT", math.ceil(self.wait * 1000)] if self.wait else self._words)

    def succeeded(self) -> None:
        self._failover.answered_at, self._failover.outage = monotonic(), ""

    def failed(self, error: WeirError, sent: bool) -> float:
        """Return the pause before the next try, or raise if there is none. sent says that the node may have seen it."""
        failover, now = self._failover, monotonic()
        if error.code != "unavailable":
            failover.outage = ""  # or the next calls would hide this fault
            raise error
        self._count += 1
        # A wait that is cut short is not charged, and may outlast a restart of every node.
        self._sends += sent and now >= self._start + self._wait
        if self._sends == _MAX_SENDS:
            raise error
        if sent and self._wait:
            self._deadline = min(now, self._start + self._wait) + failover.timeout
        pause = _PAUSE if self._count % len(failover.addresses) == 0 else 0
        if now + pause < self._deadline and not (pause and self._probing):
            self._prepare(now + pause)
            return pause
        if failover.answered_at < self._start:
            if not failover.outage:
                logger.warning("no Weir node answers, so on_failure decides until one does: %s", error)
            failover.outage, failover.probe_at = str(error), now + _PROBE_INTERVAL
        raise error
