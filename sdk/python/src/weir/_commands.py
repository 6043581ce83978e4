"""The operations, written once for both clients."""

import json
import secrets
import ssl
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import Generic, Literal, Required, TypedDict, TypeVar, Unpack, cast

from ._failover import Failover
from ._resp import Word
from ._result import Result, degraded_result


class Limit(TypedDict, total=False):
    """A limit, as a policy file spells it."""

    name: str
    algorithm: Literal["token_bucket", "fixed_window", "sliding_log", "sliding_window", "concurrency"]
    limit: Required[int]
    burst: int
    per: str
    calendar: Literal["day", "week", "month", "year"]
    timezone: str
    starts_on: int
    unit: str
    lease: str


class Numbers(TypedDict, total=False):
    """A key's own numbers for one limit."""

    limit: int
    burst: int


class Scope(TypedDict, total=False):
    """What chooses a key's limits."""

    tier: str | None
    limits: Sequence[Limit] | None
    """The limits inline. The policy is then any name that the node's file does not define."""
    starts_on: int | None
    """The day on which this key's calendar months start."""
    detail: bool
    """Asks for the result's name, at and limits."""


class Options(Scope, total=False):
    """What every operation on a key's usage takes."""

    cost: int | None
    costs: Mapping[str, int] | None
    """The cost in each unit, for the limits that have one."""


class Check(Options, total=False):
    """One check of several."""

    policy: Required[str]
    key: Required[str]
    id: str | None
    reserve: bool


_FLAGS = {"atomic", "detail", "reserve", "ietf", "named", "preflight"}


def option_words(options: Mapping[str, object]) -> list[Word]:
    """Spell options as a node takes them. The node refuses one that it does not know."""
    words: list[Word] = []
    for name, value in options.items():
        if name in _FLAGS:
            words += [name.upper()] if value else []
        elif value is None or value == "":
            continue
        elif name == "costs":
            for unit, amount in cast("Mapping[str, int]", value).items():
                words += ["COSTS", unit, amount]
        else:
            words += [name.upper(), json.dumps(value) if name == "limits" else cast("Word", value)]
    return words


def check_words(checks: Iterable[Check]) -> list[Word]:
    words: list[Word] = []
    for check in checks:
        words += ["CHECK", check["policy"], check["key"], *option_words({**check, "policy": None, "key": None})]
    return words


def _new_id() -> str:
    return secrets.token_urlsafe(16)


R = TypeVar("R")


class Operations(ABC, Generic[R]):
    """R is a Result, or a coroutine that returns one.

    Where an operation takes an id, the same id, operation, policy and key is applied once in 10 minutes.
    """

    def __init__(
        self,
        addrs: Sequence[str],
        *,
        token: str | None = None,
        tls: bool | ssl.SSLContext = False,
        timeout: float = 5,
        on_failure: Literal["allow", "deny"] = "allow",
        exactly_once: bool = False,
    ) -> None:
        """Make a client, which connects at its first call.

        addrs: the --resp addresses, as host:port, of some of the nodes or of a TCP load balancer.
        token: the API token, or the admin token.
        tls: turns TLS on. A context may give an authority, and a certificate for --tls-client-ca.
        timeout: the seconds for a call, with its failover. A node that is silent for half is taken for hung.
        on_failure: decides a check that no node answers.
        exactly_once: gives every check an id, so that one in flight when its node crashes does not count twice.
        """
        if on_failure not in ("allow", "deny"):
            raise ValueError(f'on_failure is {on_failure!r}; give "allow" or "deny"')
        self._failover = Failover(addrs, token, tls, timeout)
        self._degraded = degraded_result(on_failure == "allow")
        self._exactly_once = exactly_once

    @abstractmethod
    def _call(self, words: list[Word], on_outage: Result | None = None, wait: float = 0) -> R:
        """Send a command. If no node answers, return on_outage, or raise if there is none."""

    @abstractmethod
    def _ready(self, result: Result) -> R:
        """Return a result that needs no node."""

    def _check_id(self) -> str | None:
        return _new_id() if self._exactly_once else None

    def check(
        self,
        policy: str,
        key: str,
        *,
        id: str | None = None,
        reserve: bool = False,
        wait: float = 0,
        **options: Unpack[Options],
    ) -> R:
        """Decide, and charge the cost if it is allowed.

        reserve asks for a ticket, with which settle corrects the costs. The check may queue for wait seconds.
        """
        words: list[Word] = ["WEIR.CHECK", policy, key]
        id = id or self._check_id()
        if options or id or reserve:
            words += option_words({**options, "id": id, "reserve": reserve})
        return self._call(words, self._degraded, wait)

    def peek(self, policy: str, key: str, **options: Unpack[Options]) -> R:
        """Say what a check would decide, and charge nothing."""
        return self._call(["WEIR.PEEK", policy, key, *option_words(options)], self._degraded)

    def batch(self, checks: Sequence[Check], *, atomic: bool = False, id: str | None = None) -> R:
        """Make several checks. If they are atomic and one is denied, none is charged."""
        words = ["WEIR.BATCH", *option_words({"atomic": atomic, "id": id or self._check_id()}), *check_words(checks)]
        return self._call(words, self._degraded._replace(results=(self._degraded,) * len(checks)))

    def charge(self, policy: str, key: str, *, id: str | None = None, **options: Unpack[Options]) -> R:
        """Record a cost, even past the limits."""
        return self._call(["WEIR.CHARGE", policy, key, "ID", id or _new_id(), *option_words(options)], self._degraded)

    def refund(
        self, policy: str, key: str, *, at: str | None = None, id: str | None = None, **options: Unpack[Options]
    ) -> R:
        """Give a cost back. at confines that to the usage of the check whose result had it."""
        return self._call(["WEIR.REFUND", policy, key, "ID", id or _new_id(), *option_words({**options, "at": at})])

    def renew(self, ticket: str) -> R:
        """Extend the leases of a ticket's concurrency slots."""
        return self._call(["WEIR.RENEW", ticket]) if ticket else self._ready(degraded_result(True))

    def settle(self, ticket: str, costs: Mapping[str, int] | None = None) -> R:
        """Free a ticket's slots, and correct the cost in each unit that is named. That with no unit is called "cost".

        Settling again changes nothing, nor does settling the empty ticket of a check that on_failure allowed.
        """
        if not ticket:
            return self._ready(degraded_result(True))
        return self._call(["WEIR.SETTLE", ticket, *option_words({"costs": costs})])

    def reset(self, policy: str, key: str, *, name: str | None = None, **scope: Unpack[Scope]) -> R:
        """Forget a key's usage: of all its limits, or of the one that is named. It needs the admin token."""
        return self._call(["WEIR.RESET", policy, key, *option_words({**scope, "name": name})])

    def grant(
        self,
        policy: str,
        key: str,
        *,
        amount: int,
        name: str | None = None,
        id: str | None = None,
        **scope: Unpack[Scope],
    ) -> R:
        """Raise a limit of one key until its running window ends. It needs the admin token."""
        options = {**scope, "amount": amount, "name": name, "id": id or _new_id()}
        return self._call(["WEIR.GRANT", policy, key, *option_words(options)])

    def assign(self, policy: str, key: str, *, tier: str | None = None, limits: dict[str, Numbers] | None = None) -> R:
        """Store a key's tier and its own numbers, by limit; with neither, remove them. It needs the admin token."""
        return self._call(["WEIR.ASSIGN", policy, key, *option_words({"tier": tier, "limits": limits})])
