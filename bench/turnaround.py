"""Each library's own part of a ping-pong, from a message's completion to the post of its answer."""

import dataclasses
import functools
import statistics

import contenders
import floor
import pairs

TURNS = {"plain verbs": "raw latency", "the least method": "latency of the least method", "Sluice": "latency"}


def in_floor(build, timed, turn):
    with floor.ends(build, timed, dataclasses.replace(floor.WITHIN_DEVICE, turns=(turn,))) as (_, take_turns):
        turns = take_turns()
    return turns["turnaround"][0], statistics.median(turns[turn])


def in_ucx(timed, emulated):
    """Only its plain transport calls the provider."""
    environment = timed | contenders.ucx_transports(emulated) | {"UCX_TLS": "rc_verbs,ud_verbs"}
    output = contenders.clients_output(contenders.ucx_command("tag_lat", 8, 1, 4000, 400), environment)
    return float(output.rpartition("turnaround")[2]), float(contenders.last_row_of(output)[1])


def shares_of_latency(build, emulated, rounds):
    timed = {"LD_PRELOAD": f"{build}/bench/.libs/turnaround.so"}
    runs = {name: functools.partial(in_floor, build, timed, turn) for name, turn in TURNS.items()}
    if contenders.ucx_program():
        runs["UCX"] = functools.partial(in_ucx, timed, emulated)
    taken = zip(*([run() for run in runs.values()] for _ in range(rounds)))
    return {f"From a completion to the answer's post, over the latency: {name}": pairs.ratio(*zip(*times))
            for name, times in zip(runs, taken)}
