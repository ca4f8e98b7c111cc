"""What a server costs while it has nothing to do, and calls BMI every 10 ms as OrangeFS does."""

import contextlib
import glob
import time

import contenders
import pairs

PERIODS = 7
PERIOD_S = 2


def cpu_seconds(process):
    total = 0
    for path in glob.glob(f"/proc/{process.pid}/task/*/schedstat"):
        with open(path, encoding="ascii") as stat:
            total += int(stat.read().split()[0]) / 1e9
    return total


def over_bare_loop(build, environment):
    """Each beside a process that only sleeps for 10 ms, again and again."""
    program = f"{build}/bench/requests"
    methods = {"An idle server": environment}
    if stock := contenders.orangefs_library():
        methods["The same on stock"] = environment | {"LD_PRELOAD": f"{environment.get('LD_PRELOAD', '')} {stock}"}
    addresses = {name: f"ib://127.0.0.1:{contenders.free_port()}" for name in methods}
    with contextlib.ExitStack() as stack:
        def start(*command, environment=environment):
            return stack.enter_context(contenders.running(command, environment))

        idlers = {name: start(program, "serve", addresses[name], environment=methods[name]) for name in methods}
        idlers["A loop that sleeps on a completion queue"] = start(f"{build}/bench/floor", "nap")
        idlers["bare"] = start(program, "nap", environment={})
        time.sleep(3)
        periods = []
        for _ in range(PERIODS):
            before = {name: cpu_seconds(idler) for name, idler in idlers.items()}
            time.sleep(PERIOD_S)
            periods.append({name: cpu_seconds(idler) - before[name] for name, idler in idlers.items()})
        if not all(start(program, "join", address, "1").stdout.readline() for address in addresses.values()):
            raise contenders.Failed("an idle server does not answer")
    bare = [period.pop("bare") for period in periods]
    return {name: pairs.ratio([period[name] for period in periods], bare) for name in periods[0]}
