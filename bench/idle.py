"""An idle server's processor time over that of a loop that only sleeps, from bench/idle."""

import collections
import time

import contenders
import pairs

# Runs differ by more than the rounds of one do, so the interval is over runs.
RUNS = 9
ROUNDS = 12
IDLE_S = 2.5


def check_that_it_answers(build, environment):
    """A server that has gone deaf would be cheap too."""
    program, address = f"{build}/bench/requests", f"ib://127.0.0.1:{contenders.free_port()}"
    with contenders.running([program, "serve", address], environment):
        time.sleep(IDLE_S)
        with contenders.running([program, "join", address, "1"], environment) as client:
            if not client.stdout.readline():
                raise contenders.Failed("an idle server does not answer")


def run_once(build, environment):
    check_that_it_answers(build, environment)
    command = [f"{build}/bench/idle", f"ib://127.0.0.1:{contenders.free_port()}", str(ROUNDS)]
    turns = contenders.turns_of(command, environment)
    (others,) = turns.pop("other threads")
    turns["server"] = [own + others for own in turns["server"]]
    bare = turns.pop("bare")
    return {name: pairs.ratio(each, bare)["ratio"] for name, each in turns.items()}


def over_bare_loop(build, environment):
    ratios = collections.defaultdict(list)
    stock = contenders.orangefs_library()
    for _ in range(RUNS):
        found = run_once(build, environment)
        ratios["An idle server"].append(found["server"])
        ratios["The same on the least method"].append(found["least"])
        if stock:
            preload = f"{environment.get('LD_PRELOAD', '')} {stock}"
            ratios["The same on stock"].append(run_once(build, environment | {"LD_PRELOAD": preload})["server"])
    return {name: pairs.ratio(each, [1] * RUNS) for name, each in ratios.items()}
