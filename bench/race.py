"""race.py BUILD ROUNDS OUTPUT: measures all contenders in interleaved rounds, on the RDMA device."""

import collections
import itertools
import json
import os
import sys

import contenders
import floor
import pairs
import turnaround

CLOSE_ROUNDS_FOR_ONE = 8


def race(entrants, rounds):
    samples = collections.defaultdict(lambda: collections.defaultdict(list))
    failures = {}
    measures = entrants["Sluice"]  # It has them all, and each next to what it is compared with.
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr, flush=True)
        for measure in measures:
            for name, figures in entrants.items():
                # One that hangs takes long to fail, so it does not get a second chance.
                if measure not in figures or f"{name}, {measure}" in failures:
                    continue
                try:
                    # perftest prints 0 when it could not calibrate its clock.
                    figure = figures[measure]() or figures[measure]()
                    if not figure:
                        raise contenders.Failed("it gave no figure, twice")
                    samples[measure][name].append(figure)
                except contenders.Failed as error:
                    failures[f"{name}, {measure}"] = str(error)
    return samples, failures


def close_race(entrants, rounds):
    """Latencies are too near each other for a few rounds to part them. Returns ratios and failures."""
    near = {name: {measure: figure for measure, figure in entrants[name].items() if "latency" in measure}
            for name in ("perftest", "Sluice", "UCX") if name in entrants}
    samples, failures = race(near, rounds)
    ratios = {}
    for measure, name in itertools.product(near["Sluice"], sorted(near.keys() - {"Sluice"})):
        ours, theirs = samples[measure]["Sluice"], samples["latency"][name]
        if count := min(len(ours), len(theirs)):
            ratios[f"Sluice's {measure}, over {name}'s latency, {count} pairs"] = pairs.ratio(ours, theirs)
    return ratios, failures


def fairness(sluice):
    """The run is long, because the clients that are up first have a head start."""
    command = [sluice, "stress", "--json", "-q", "0", "-w", "read", "-p", "1", "-d", "60"]
    return json.loads(contenders.output_of(command, {}, 120))["fairness"]


def ring_bytes(build):
    command = [f"{build}/bench/costs", "--benchmark_format=json", "--benchmark_filter=provider_rings",
               f"ib://127.0.0.1:{contenders.free_port()}"]
    return json.loads(contenders.output_of(command, {}))["benchmarks"][0]["bytes_per_peer"]


def main(build, rounds, output):
    sluice = f"{build}/.libs/sluice"
    device = min(os.listdir("/sys/class/infiniband"))
    emulated = device.startswith("rxe")
    everyone = contenders.all_contenders(sluice, emulated)
    entrants = {name: how for name, how in everyone.items() if how}
    samples, failures = race(entrants, int(rounds))
    close_ratios, close_failures = close_race(entrants, CLOSE_ROUNDS_FOR_ONE * int(rounds))
    turns, turn_failures = race(turnaround.entrants(build, emulated), 3 * int(rounds))
    results = {"device": device, "samples": samples, "failures": failures | close_failures | turn_failures,
               "left_out": [name for name, how in everyone.items() if not how],
               "gains": floor.over_plain_verbs(build) | close_ratios | turnaround.ratios(turns),
               "slowest_over_fastest": fairness(sluice)}
    if "UCX" in entrants:
        try:
            results["gains"] |= floor.over_ucx(build, emulated)
        except contenders.Failed as error:
            results["failures"]["UCX, in turns"] = str(error)
    if rings := ring_bytes(build):
        results["counts"] = {f"The provider's rings on {device}, KiB per peer": rings / 1024}
    with open(output, "w", encoding="utf-8") as file:
        json.dump(results, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
