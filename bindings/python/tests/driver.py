"""The Python clients for the cases in crates/circlegame/tests/product/clients."""

import asyncio
import os
import sys

import circlegame

is_async = sys.argv[1] == "asyncio"
client = (circlegame.AsyncClient if is_async else circlegame.Client)(
    sys.argv[2:],
    provider=os.environ["PROVIDER"].encode(),
    token=os.environ.get("TOKEN"),
    allow_simulated="ALLOW_SIMULATED" in os.environ,
    connect_timeout=2,
)
for line in sys.stdin:
    verb, text = line.rstrip("\n").split(" ", 1)
    try:
        answer = getattr(client, verb)(text)
        answer = asyncio.run(answer) if is_async else answer
        print(f"listed {answer.value}" if answer.listed else "clear", flush=True)
    except circlegame.Error as error:
        print(f"error {error}", flush=True)
