"""Run the steps of cases.yaml, one for each line of input. See sdk/test/cases_test.go.

Usage: driver.py sync|asyncio
"""

import asyncio
import json
import ssl
import sys

from weir import AsyncClient, Client, Result, WeirError


def describe(result: Result) -> dict[str, object]:
    return result._asdict() | {
        "retry_after_ms": result.retry_after * 1000,
        "reset_after_ms": result.reset_after * 1000,
        "limits": [describe(limit) for limit in result.limits],
        "results": [describe(each) for each in result.results],
    }


def main(runner: asyncio.Runner) -> None:
    kind = AsyncClient if sys.argv[1] == "asyncio" else Client
    for line in sys.stdin:
        op, args = json.loads(line)
        for name in ("timeout", "wait"):
            if f"{name}_ms" in args:
                args[name] = args.pop(f"{name}_ms") / 1000
        answer: dict[str, object] = {}
        try:
            if op == "connect":
                tls = "ca" in args and ssl.create_default_context(cadata=args.pop("ca"))
                client = kind(**args, tls=tls)
            else:
                result = getattr(client, op)(**args)
                answer = describe(runner.run(result) if kind is AsyncClient else result)
        except WeirError as error:
            answer = {"error": error.code, "message": str(error)}
        print(json.dumps(answer), flush=True)


with asyncio.Runner() as runner:
    main(runner)
