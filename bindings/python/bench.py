"""Times Python and the agent beside Rust, in turns, against one server.

usage: bench.py BASELINE SERVER_URL NAME.pub AGENT_ADDRESS

BASELINE is the program of common/examples/baseline.rs. The dictionary must hold MD5 hashes.
"""

import http.client
import json
import statistics
import subprocess
import sys
import time
from collections.abc import Callable

import circlegame

BATCH = 65_536


def seconds(work: Callable[[], object]) -> float:
    start = time.perf_counter()
    work()
    return time.perf_counter() - start


def compare(title: str, rounds: int, contestants: dict[str, Callable[[], float]]) -> None:
    times = [[run() for run in contestants.values()] for _ in range(rounds)]
    medians = [statistics.median(column) * 1e3 for column in zip(*times, strict=True)]
    print(f"{title}, the median of {rounds} rounds")
    for name, median in zip(contestants, medians, strict=True):
        speed, more = medians[0] / median, median - medians[0]
        print(f"  {name:8}{median:8.3f} ms, {speed:.2f} of Rust's speed, {more:+.3f} ms")


def main(baseline: str, server: str, provider: str, agent_address: str) -> None:
    client = circlegame.Client(server, provider=provider, allow_simulated=True)
    agent = http.client.HTTPConnection(agent_address)
    pipe = subprocess.PIPE
    with subprocess.Popen([baseline, server, provider], stdin=pipe, stdout=pipe) as process:

        def from_rust(count: int) -> float:
            assert process.stdin and process.stdout
            process.stdin.write(b"%d\n" % count)
            process.stdin.flush()
            return float(process.stdout.readline())

        def from_python(count: int) -> float:
            items = [f"{number + 1:032}" for number in range(count)]
            return seconds(lambda: client.query_many(items))

        def through_agent() -> None:
            agent.request("POST", "/v1/query", json.dumps({"items": [f"{1:032}"]}).encode())
            assert json.load(agent.getresponse())["results"][0]["status"] != "error"

        batch = {"Rust": lambda: from_rust(BATCH), "Python": lambda: from_python(BATCH)}
        compare(f"A batch of {BATCH:,}", 51, batch)
        lone = {"Rust": lambda: from_rust(1), "Python": lambda: from_python(1)}
        compare("A lone query", 501, {**lone, "Agent": lambda: seconds(through_agent)})


if __name__ == "__main__":
    main(*sys.argv[1:])
