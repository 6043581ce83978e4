"""Make checks for the benchmark in bench/, and print how many a second.

Usage: load.py weir|limits HOST:PORT 1 KEYS SECONDS
"""

import sys
import time
from collections.abc import Callable

library, address, _, key_count, seconds = sys.argv[1:]
keys = [f"user-{i}".ljust(16, "x") for i in range(int(key_count))]


def weir_check() -> Callable[[str], bool]:
    import weir

    client = weir.Client([address])
    return lambda key: (result := client.check("bench", key)).allowed and not result.degraded


def limits_check() -> Callable[[str], bool]:
    from limits import RateLimitItemPerDay, storage, strategies

    # The fixed window is the fastest of its strategies.
    limiter = strategies.FixedWindowRateLimiter(storage.RedisStorage(f"redis://{address}"))
    limit = RateLimitItemPerDay(1_000_000)
    return lambda key: limiter.hit(limit, key)


def run(check: Callable[[str], bool], span: float) -> float:
    start, made = time.monotonic(), 0
    while (elapsed := time.monotonic() - start) < span:
        if not check(keys[made % len(keys)]):
            sys.exit("wrong reply")
        made += 1
    return made / elapsed


check = weir_check() if library == "weir" else limits_check()
run(check, float(seconds) / 5)
print(run(check, float(seconds)))
