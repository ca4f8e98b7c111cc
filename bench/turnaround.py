"""Each library's own part of a ping-pong, from a message's completion to the post of its answer."""

import dataclasses
import functools
import statistics

import contenders
import floor
import pairs

LEAST = "the least method"
TURNS = {"plain verbs": "raw latency", LEAST: "latency of the least method", "Sluice": "latency"}
COMPARED = (("plain verbs", LEAST), ("UCX", LEAST), ("Sluice", LEAST), ("Sluice", "UCX"))
MEASURE = "turnaround"


def in_floor(build, timed, turn):
    with floor.ends(build, timed, dataclasses.replace(floor.WITHIN_DEVICE, turns=(turn,))) as (_, take_turns):
        return sum(take_turns()[MEASURE])


def in_ucx(timed, emulated):
    """Only its plain transport calls the provider."""
    environment = timed | contenders.ucx_transports(emulated) | {"UCX_TLS": "rc_verbs,ud_verbs"}
    output = contenders.clients_output(contenders.ucx_command("tag_lat", 8, 1, 4000, 400), environment)
    return sum(float(line.split()[1]) for line in output.splitlines() if line.startswith(MEASURE))


def entrants(build, emulated):
    """Each gives microseconds, or 0 if bench/turnaround printed none."""
    timed = {"LD_PRELOAD": f"{build}/bench/.libs/turnaround.so"}
    runs = {name: functools.partial(in_floor, build, timed, turn) for name, turn in TURNS.items()}
    if contenders.ucx_program():
        runs["UCX"] = functools.partial(in_ucx, timed, emulated)
    return {name: {MEASURE: run} for name, run in runs.items()}


def ratios(samples):
    times = samples[MEASURE]
    return {f"From a completion to the answer's post: {one}, over {other}'s {statistics.median(times[other]):.2f} us":
            pairs.ratio(times[one], times[other]) for one, other in COMPARED if times[one] and times[other]}
