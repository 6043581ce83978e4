from typing import NamedTuple, cast

from ._resp import Reply

UNAVAILABLE = "The rate limiter is unavailable; try again shortly."


class Result(NamedTuple):
    """An answer. Its figures are those of the limit that binds, and it is true if it is allowed."""

    allowed: bool
    limit: int
    """The capacity: for a token bucket, its burst."""
    remaining: int
    retry_after: float
    """The seconds after which a denied check passes. Zero where no wait is known to help."""
    reset_after: float
    """The seconds until usage is back at zero."""
    used: int
    """It may be above the limit."""
    degraded: bool = False
    """The key's usage was out of reach or may be incomplete, so the answer may not be exact."""
    would_deny: bool = False
    """A shadow policy allowed what it would have denied."""
    repeated: bool = False
    """An earlier try with this id was applied, and this one changed nothing."""
    reason: str = ""
    """over_limit, cost_exceeds_limit, blocked, penalty or unavailable."""
    message: str = ""
    """Says why it was denied, in words fit for a visitor."""
    ticket: str = ""
    """For renew and settle, if the check reserved or took a concurrency slot."""
    name: str = ""
    """The limit's name, with detail."""
    at: str = ""
    """The time of the decision, with detail. Pass it to refund."""
    limits: "tuple[Result, ...]" = ()
    """Each of the policy's limits, with detail."""
    results: "tuple[Result, ...]" = ()
    """In a batch, the result of each check."""

    def __bool__(self) -> bool:
        return self.allowed


def read_result(reply: Reply) -> Result:
    """Read six integers, and then names and values. Names that we do not know are skipped."""
    n = cast("list[int]", reply)
    result = Result(n[0] == 1, n[1], n[2], n[3] / 1000, n[4] / 1000, n[5])
    if len(n) == 6:
        return result
    fields = dict(zip(cast("list[bytes]", reply)[6::2], cast("list[Reply]", reply)[7::2], strict=True))

    def text(name: bytes) -> str:
        return cast("bytes", fields.get(name, b"")).decode(errors="replace")

    def results(name: bytes) -> tuple[Result, ...]:
        return tuple(map(read_result, cast("list[Reply]", fields.get(name, []))))

    return result._replace(
        degraded=b"degraded" in fields,
        would_deny=b"would_deny" in fields,
        repeated=b"repeated" in fields,
        reason=text(b"reason"),
        message=text(b"message"),
        ticket=text(b"ticket"),
        name=text(b"name"),
        at=text(b"at"),
        limits=results(b"limits"),
        results=results(b"results"),
    )


def degraded_result(allowed: bool) -> Result:
    """Return the result of the failure mode."""
    result = Result(allowed, 0, 0, 0, 0, 0, degraded=True)
    return result if allowed else result._replace(reason="unavailable", message=UNAVAILABLE)
