"""What a crowd of new clients does to the small requests of one that is there already."""

import contextlib
import os
import statistics
import tempfile
import time

import contenders
import pairs

CLIENTS = 1000
TIME_TO_GO_S = 3
LEAST_TIME_TO_GO_S = 0.6  # Two commands of 300 us for each.


def keep_apart(process, near, far):
    """Its calling thread gets the near processor, and the others, with those that they start, the far one."""
    for thread in map(int, os.listdir(f"/proc/{process.pid}/task")):
        os.sched_setaffinity(thread, {near if thread == process.pid else far})


def await_peers(server, count):
    """Each keeps a socket open."""
    deadline = time.monotonic() + 60
    while len(os.listdir(f"/proc/{server.pid}/fd")) < count:
        if time.monotonic() > deadline:
            raise contenders.Failed("the crowd did not connect")
        time.sleep(0.1)
    time.sleep(1)


def percentiles(build, environment, crowd_calls_it):
    """The 99th before the crowd comes, while it connects and once it is killed, and the longest request then.
    For a limit, the crowd is connected beforehand.
    It then makes only its first requests, while it shakes hands with another server and plain verbs make as
    many queue pairs in this one. The request and its answer have one processor to themselves, as they would
    on a large host, and all else shares another."""
    program = f"{build}/bench/requests"
    ports = [contenders.free_port(), contenders.free_port()]
    own, other = (f"ib://127.0.0.1:{port}" for port in ports)
    environment = environment | {"SLUICE_OPTIONS": "log=error"}
    with tempfile.TemporaryFile("w+") as log, contextlib.ExitStack() as stack:
        near, *_, far = sorted(os.sched_getaffinity(0))
        servers = {}
        for address, processor in ((own, near), (other, far)):
            command = [program, "serve", address, str(CLIENTS)]
            servers[address] = stack.enter_context(contenders.running(command, environment))
            servers[address].stdout.readline()
            keep_apart(servers[address], processor, far)

        # It stands for other hosts, so it gets only the processor time that is left over.
        def start_crowd(*words):
            command = ["taskset", "-c", str(far), "chrt", "--idle", "0", program, *words]
            return stack.enter_context(contenders.running(command, environment))

        if not crowd_calls_it:
            crowd = start_crowd("echo", own, str(CLIENTS), other)
            crowd.stdout.readline()
            await_peers(servers[own], CLIENTS)
        with contenders.running([program, "ask", own], environment, log) as asker:
            time.sleep(0.5)
            keep_apart(asker, near, far)
            began = time.monotonic()
            time.sleep(1)
            came = time.monotonic()
            if crowd_calls_it:
                crowd = start_crowd("join", own, str(CLIENTS))
            else:
                for process in (servers[own], crowd):
                    print(file=process.stdin, flush=True)
            if not crowd.stdout.readline():
                raise contenders.Failed("the crowd did not get in")
            ended = time.monotonic()
            crowd.kill()
            time.sleep(TIME_TO_GO_S)
        log.seek(0)
        requests = [tuple(map(float, line.split())) for line in log if line.endswith("\n")]

    def during(start, end):
        return statistics.quantiles([took for at, took in requests if start <= at < end], n=100)[-1]

    return (during(began, came), during(came, ended), during(ended, ended + LEAST_TIME_TO_GO_S),
            max(took for at, took in requests if at >= ended))


def over_quiet(build, environment, rounds):
    """While the crowd connects, the limit for that, the first over the second's time, while it goes, and the
    longest request then. The limit's own quiet figure is with the crowd connected already."""
    real, limit = zip(*([percentiles(build, environment, calls_it) for calls_it in (True, False)]
                        for _ in range(rounds)))
    quiet, coming, going, longest = zip(*real)
    limits_quiet, limits_coming, *_ = zip(*limit)
    return (pairs.ratio(coming, quiet), pairs.ratio(limits_coming, limits_quiet), pairs.ratio(coming, limits_coming),
            pairs.ratio(going, quiet), pairs.ratio(longest, quiet))
