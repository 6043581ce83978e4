"""Send a command many times through redis-py, and print the answers.

Usage: stock.py HOST PORT PASSWORD TIMES COMMAND...
"""

import sys

import redis

host, port, password, times, *command = sys.argv[1:]
client = redis.Redis(host, int(port), password=password or None)
for _ in range(int(times)):
    print(*client.execute_command(*command), sep=",")  # type: ignore[no-untyped-call]
