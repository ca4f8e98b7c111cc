"""BMI's figures over those of plain verbs in the same two processes, from bench/floor."""

import collections

import contenders
import pairs

# Runs differ by more than the rounds of one do, so the interval is over runs.
RUNS = 11
ROUNDS = 5
LIMITS = {"latency": "latency of the least method", "bandwidth": "plain rendezvous", "read, waiting": "plain read flow",
          "write, waiting": "plain write flow"}


def run_once(build, environment):
    command = [f"{build}/bench/floor", f"ib://127.0.0.1:{contenders.free_port()}", str(ROUNDS + 1)]
    turns = contenders.turns_of(command, environment, 20 * ROUNDS)

    def over(measure, other):
        return pairs.ratio(turns[measure][1:], turns[other][1:])["ratio"]  # The first round only warms up.

    return ({measure: over(measure, "raw latency" if "latency" in measure else "raw bandwidth")
             for measure in turns if not measure.startswith("raw")} |
            {f"{measure}, over its limit": over(measure, limit) for measure, limit in LIMITS.items()
             if limit in turns})


def over_raw_verbs(build, environments):
    """The methods take turns."""
    ratios = collections.defaultdict(list)
    for _ in range(RUNS):
        for name, environment in environments.items():
            for measure, ratio in run_once(build, environment).items():
                ratios[name, measure].append(ratio)
    return {f"{name}, {measure}": pairs.ratio(each, [1] * RUNS) for (name, measure), each in ratios.items()}
