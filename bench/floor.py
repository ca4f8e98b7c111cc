"""BMI's figures over those of plain verbs in the same two processes, from bench/floor."""

import collections

import contenders
import pairs

ROUNDS = 40


def over_raw_verbs(build, environment):
    command = [f"{build}/bench/floor", "race", f"ib://127.0.0.1:{contenders.free_port()}", str(ROUNDS + 1)]
    turns = collections.defaultdict(list)
    for line in contenders.output_of(command, environment, 10 * ROUNDS).splitlines():
        measure, figure = line.split("\t")
        turns[measure].append(float(figure))
    # The first round only warms up.
    return {measure: pairs.ratio(figures[1:], turns["raw latency" if "latency" in measure else "raw bandwidth"][1:])
            for measure, figures in turns.items() if not measure.startswith("raw")}
