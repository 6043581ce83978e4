"""What is particular to Python. sdk/test runs this, with NODES and TOKEN set."""

import asyncio
import os
import pickle
import time
from concurrent.futures import ThreadPoolExecutor
from typing import Any

import pytest

from weir import AsyncClient, Client, Limit, Result, WeirError

NODES, TOKEN = os.environ["NODES"].split(","), os.environ["TOKEN"]


def own_limit(i: int) -> list[Limit]:
    return [{"algorithm": "sliding_log", "limit": i % 20, "per": "1h"}]


def assert_own_answers(results: list[Result]) -> None:
    assert [result.limit for result in results] == [i % 20 for i in range(1000)]
    assert sum(map(bool, results)) == sum(range(20))


def test_threads_get_their_own_answers_and_exactly_the_limit() -> None:
    with Client(NODES, token=TOKEN, timeout=30) as client, ThreadPoolExecutor(8) as threads:
        assert_own_answers(
            list(threads.map(lambda i: client.check("own", f"t{i % 20}", limits=own_limit(i)), range(1000)))
        )


def test_tasks_get_their_own_answers_though_one_is_cancelled() -> None:
    async def main() -> None:
        async with AsyncClient(NODES, token=TOKEN, timeout=30) as client:
            cancelled = asyncio.create_task(client.peek("many", "k"))
            checks = asyncio.gather(*(client.check("own", f"a{i % 20}", limits=own_limit(i)) for i in range(1000)))
            await asyncio.sleep(0)
            cancelled.cancel()
            assert_own_answers(await checks)

    asyncio.run(main())


def test_a_fork_does_not_share_its_parents_connection() -> None:
    with Client(NODES, token=TOKEN, timeout=30) as client:
        client.peek("many", "k")
        child = os.fork()
        limits = own_limit(1 if child else 2)
        right = all(client.peek("own", "k", limits=limits).limit == limits[0]["limit"] for _ in range(200))
        if not child:
            os._exit(0 if right else 1)
        assert right
        assert os.waitpid(child, 0)[1] == 0


def test_an_async_client_outlives_its_event_loop() -> None:
    client = AsyncClient(NODES, token=TOKEN, timeout=30)
    assert [asyncio.run(client.check("many", "python-loops")).used for _ in range(2)] == [1, 2]


def test_a_blocked_event_loop_is_not_taken_for_a_hung_node() -> None:
    async def main() -> Result:
        async with AsyncClient(NODES, token=TOKEN, timeout=2) as client:
            pending = asyncio.create_task(client.check("many", "python-blocked"))
            await asyncio.sleep(0)
            time.sleep(2.5)  # noqa: ASYNC251
            return await pending

    result = asyncio.run(main())
    assert (result.used, result.degraded) == (1, False)


def test_a_wait_holds_up_no_other_call_and_is_not_charged_once_cancelled() -> None:
    async def main() -> None:
        async with AsyncClient(NODES, token=TOKEN, timeout=30) as client:
            held = await client.check("slot", "python-wait")
            cancelled = asyncio.create_task(client.check("slot", "python-wait", wait=60))
            await asyncio.sleep(0.2)
            following = asyncio.create_task(client.check("slot", "python-wait", wait=20))
            cancelled.cancel()
            await asyncio.sleep(0.5)
            await client.settle(held.ticket)
            assert await following

    asyncio.run(main())


def test_an_outage_is_told_of_once_and_delays_only_its_first_call(caplog: pytest.LogCaptureFixture) -> None:
    with Client([os.environ["DEAD"]], timeout=0.5) as client:
        assert client.check("many", "k").degraded
        start = time.monotonic()
        # At half a second each, these would take minutes.
        assert all(client.check("many", "k").degraded for _ in range(1000))
        assert time.monotonic() - start < 30
    assert len(caplog.records) == 1


@pytest.mark.parametrize(
    "wrong", [{"addrs": "a:1"}, {"addrs": ["redis://a:1"]}, {"addrs": ["a"]}, {"timeout": 0}, {"on_failure": "open"}]
)
def test_a_wrong_setting_is_named(wrong: dict[str, Any]) -> None:
    with pytest.raises(ValueError, match=next(iter(wrong))):
        Client(wrong.pop("addrs", NODES), **wrong)


def test_a_wrong_call_is_an_error() -> None:
    with Client(NODES, token=TOKEN, timeout=30) as client:
        with pytest.raises(WeirError, match="NoneType"):
            client.check("many", None)  # type: ignore[arg-type]
        with pytest.raises(WeirError, match="TEIR"):
            client.check("many", "k", teir="pro")  # type: ignore[call-arg]
    with pytest.raises(WeirError) as raised:
        client.check("many", "k")
    assert pickle.loads(pickle.dumps(raised.value)).code == "closed"
