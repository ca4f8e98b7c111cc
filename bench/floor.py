"""BMI's figures over those of plain verbs and of UCX in the same two processes, from bench/floor and bench/beside-ucx.

floor.py BUILD OUTPUT measures them across a cable of the Soft-RoCE guest."""

import collections
import contextlib
import dataclasses
import itertools
import json
import os
import socket
import sys

import contenders
import pairs
import rails

FLOORS = {"latency": "latency of the least method", "bandwidth": "plain rendezvous", "read, waiting": "plain read flow",
          "write, waiting": "plain write flow"}
PACED_FLOORS = {"bandwidth": "paced rendezvous", "read, waiting": "paced read flow"}
RIVALS_OF_UCX = {"latency": "Sluice's latency", "latency, waiting": "Sluice's latency, waiting",
                 "least method": "The least method's latency"}
CABLE_MEGABITS = 100  # On a faster one, plain rendezvous falls well short of plain writes in the guest.


@dataclasses.dataclass(frozen=True)
class Way:
    """Where the ends are. Runs differ by more than the rounds of one do, so the interval is over runs."""
    name: str
    host: str
    runs: int
    rounds: int
    turns: tuple = ()  # All, if none is named.
    server_prefix: tuple = ()
    client_prefix: tuple = ()
    program: str = "floor"


WITHIN_DEVICE = Way("in turns with plain verbs", "127.0.0.1", runs=11, rounds=5)
ACROSS_CABLE = Way("across a cable", rails.SERVER, runs=7, rounds=2,
                   turns=("raw bandwidth", "bandwidth", "read, waiting", "write, waiting"),
                   server_prefix=("on-rxe0",), client_prefix=("on-rxe1",))
BESIDE_UCX = Way("in turns with UCX", "127.0.0.1", runs=15, rounds=24, program="beside-ucx")


@contextlib.contextmanager
def ends(build, environment, way):
    """The server, which sends in BMI's and the rendezvous' turns, and a function that runs the client."""
    command = [f"{build}/bench/{way.program}", f"ib://{way.host}:{contenders.free_port()}", str(way.rounds + 1)]
    server, client = ([*way.server_prefix, *command, "server", *way.turns],
                      [*way.client_prefix, *command, "client", *way.turns])
    near, far = socket.socketpair(type=socket.SOCK_SEQPACKET)
    with near, far, contenders.running(server, environment, stdin=far) as process:
        far.close()
        yield process, lambda: contenders.turns_of(client, environment, 120, stdin=near)


def run_once(build, environment, way):
    with ends(build, environment, way) as (_, take_turns):
        turns = take_turns()

    def over(measure, other):
        return pairs.ratio(turns[measure][1:], turns[other][1:])["ratio"]  # The first round only warms up.

    return ({measure: over(measure, "raw latency" if "latency" in measure else "raw bandwidth")
             for measure in turns if not measure.startswith("raw")} |
            {f"{measure}, over {kind}": over(measure, floor)
             for kind, floors in (("its floor", FLOORS), ("a floor paced as Sluice is", PACED_FLOORS))
             for measure, floor in floors.items() if floor in turns})


def over_plain_verbs(build, way=WITHIN_DEVICE):
    """Sluice and the stock method take turns."""
    methods = {"Sluice": {}}
    if stock := contenders.orangefs_library():
        methods["stock"] = {"LD_PRELOAD": stock}
    ratios = collections.defaultdict(list)
    for _ in range(way.runs):
        runs = {name: run_once(build, environment, way) for name, environment in methods.items()}
        if stock:
            runs["Sluice over stock"] = {measure: runs["Sluice"][measure] / runs["stock"][measure]
                                         for measure in FLOORS if measure in runs["Sluice"]}
        for name, run in runs.items():
            for measure, ratio in run.items():
                ratios[f"{name}, {measure}, {way.name}"].append(ratio)
    return {row: pairs.ratio(each, [1] * way.runs) for row, each in ratios.items()}


def over_ucx(build, emulated, way=BESIDE_UCX):
    """Both use the libraries that come with UCX, its libibverbs among them."""
    libraries = os.environ.get("LD_LIBRARY_PATH", f"{build}/.libs") + f":{contenders.ucx_prefix()}/lib"
    environment = contenders.ucx_transports(emulated) | {"LD_LIBRARY_PATH": libraries, "UCX_LOG_FILE": "stderr",
                                                         "UCX_WARN_UNUSED_ENV_VARS": "n"}
    ratios = collections.defaultdict(list)
    for _ in range(way.runs):
        with ends(build, environment, way) as (_, take_turns):
            turns = take_turns()
        for (ours, name), theirs in itertools.product(RIVALS_OF_UCX.items(), ("thread-safe UCX", "UCX for one thread")):
            ratios[f"{name}, over {theirs}, in turns"].append(pairs.ratio(turns[ours][1:], turns[theirs][1:])["ratio"])
    return {row: pairs.ratio(each, [1] * way.runs) for row, each in ratios.items()}


def main(build, output):
    rails.shape(0, CABLE_MEGABITS)
    with open(output, "w", encoding="utf-8") as file:
        json.dump({"gains": over_plain_verbs(build, ACROSS_CABLE)}, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
