"""What a server costs while it has nothing to do, and calls BMI every 10 ms as OrangeFS does."""

import glob
import time

import contenders
import pairs

ROUNDS = 9
PERIOD_S = 2


def cpu_seconds(process):
    total = 0
    for path in glob.glob(f"/proc/{process.pid}/task/*/schedstat"):
        with open(path, encoding="ascii") as stat:
            total += int(stat.read().split()[0]) / 1e9
    return total


def cost(command, environment):
    with contenders.running(command, environment) as idler:
        time.sleep(0.5)
        before = cpu_seconds(idler)
        time.sleep(PERIOD_S)
        spent = cpu_seconds(idler) - before
        if command[1] == "serve":
            with contenders.running([command[0], "join", command[2], "1"], environment) as client:
                if not client.stdout.readline():
                    raise contenders.Failed("an idle server does not answer")
    return spent


def over_bare_loop(build, environment):
    """Over a process that only sleeps for 10 ms, again and again. They take turns: side by side they would
    wake together, and the first would warm the kernel for the others."""
    program = f"{build}/bench/requests"

    def server(its_environment):
        return cost([program, "serve", f"ib://127.0.0.1:{contenders.free_port()}"], its_environment)

    idlers = {"A loop that sleeps on a completion queue": lambda: cost([f"{build}/bench/floor", "nap"], environment),
              "bare": lambda: cost([program, "nap"], {}),
              "An idle server": lambda: server(environment)}
    if stock := contenders.orangefs_library():
        preload = f"{environment.get('LD_PRELOAD', '')} {stock}"
        idlers["The same on stock"] = lambda: server(environment | {"LD_PRELOAD": preload})
    costs = dict(zip(idlers, zip(*([measure() for measure in idlers.values()] for _ in range(ROUNDS)))))
    bare = costs.pop("bare")
    return {name: pairs.ratio(each, bare) for name, each in costs.items()}
