"""What a crowd of new clients does to the small requests of one that is there already."""

import contextlib
import statistics
import tempfile
import time

import contenders
import pairs

CLIENTS = 1000


def percentiles(build, environment, crowd_calls_it):
    """The 99th before the crowd comes, and while it connects. It may call another server instead,
    which shows how much of the delay is only from sharing this host's processors."""
    program = f"{build}/bench/requests"
    ports = [contenders.free_port(), contenders.free_port()]
    own, other = (f"ib://127.0.0.1:{port}" for port in ports)
    environment = environment | {"SLUICE_OPTIONS": "log=error"}
    with tempfile.TemporaryFile("w+") as log, contextlib.ExitStack() as stack:
        for address in (own, other):
            stack.enter_context(contenders.running([program, "serve", address], environment)).stdout.readline()
        with contenders.running([program, "ask", own], environment, log):
            time.sleep(0.5)
            began = time.monotonic()
            time.sleep(1)
            came = time.monotonic()
            # It stands for other hosts, so it gets only the processor time that is left over.
            command = ["chrt", "--idle", "0", program, "join", own if crowd_calls_it else other, str(CLIENTS)]
            if not stack.enter_context(contenders.running(command, environment)).stdout.readline():
                raise contenders.Failed("the crowd did not get in")
            ended = time.monotonic()
        log.seek(0)
        requests = [tuple(map(float, line.split())) for line in log if line.endswith("\n")]

    def during(start, end):
        return statistics.quantiles([took for at, took in requests if start <= at < end], n=100)[-1]

    return during(began, came), during(came, ended)


def over_quiet(build, environment, rounds):
    runs = [[percentiles(build, environment, calls_it) for calls_it in (True, False)]
            for _ in range(rounds)]
    return [pairs.ratio([storm for _, storm in kind], [quiet for quiet, _ in kind]) for kind in zip(*runs)]
