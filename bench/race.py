"""race.py SLUICE ROUNDS OUTPUT: measures all contenders in interleaved rounds, on the RDMA device."""

import collections
import glob
import json
import os
import subprocess
import sys
import time

import contenders

MEASURES = ("latency", "rate", "bandwidth", "read", "scatter", "window 4", "file write",
            "file read", "small files")


def race(entrants, rounds):
    samples = collections.defaultdict(lambda: collections.defaultdict(list))
    failures = {}
    for number in range(rounds):
        print(f"round {number + 1} of {rounds}", file=sys.stderr, flush=True)
        for measure in MEASURES:
            for name, figures in entrants.items():
                # One that hangs takes long to fail, so it does not get a second chance.
                if measure not in figures or f"{name}, {measure}" in failures:
                    continue
                try:
                    # perftest prints 0 when it could not calibrate its clock.
                    samples[measure][name] += filter(None, [figures[measure]()])
                except contenders.Failed as error:
                    failures[f"{name}, {measure}"] = str(error)
    return samples, failures


def cpu_seconds(pid):
    total_ns = 0
    for path in glob.glob(f"/proc/{pid}/task/*/schedstat"):
        with open(path, encoding="ascii") as stat:
            total_ns += int(stat.read().split()[0])
    return total_ns / 1e9


def idle_share(sluice, seconds=10):
    """The part of a core that a server uses with nothing to do. It must still answer afterwards."""
    address = f"ib://127.0.0.1:{contenders.free_port()}"
    with subprocess.Popen([sluice, "stress", "--listen", address], stdout=subprocess.DEVNULL) as tool:
        try:
            time.sleep(4)
            with open(f"/proc/{tool.pid}/task/{tool.pid}/children", encoding="ascii") as children:
                server = int(children.read().split()[0])
            before = cpu_seconds(server)
            time.sleep(seconds)
            share = (cpu_seconds(server) - before) / seconds
            contenders.output_of([sluice, "stress", "--connect", address, "-c", "1", "-n", "1"], {})
        finally:
            tool.terminate()
    return share


def fairness(sluice):
    command = [sluice, "stress", "--json", "-q", "0", "-w", "read", "-p", "1", "-d", "15"]
    return json.loads(contenders.output_of(command, {}))["fairness"]


def main(sluice, rounds, output):
    device = min(os.listdir("/sys/class/infiniband"))
    everyone = contenders.all_contenders(sluice, emulated=device.startswith("rxe"))
    samples, failures = race({name: how for name, how in everyone.items() if how}, int(rounds))
    results = {"device": device, "samples": samples, "failures": failures,
               "left_out": [name for name, how in everyone.items() if not how],
               "idle_core_share": idle_share(sluice), "slowest_over_fastest": fairness(sluice)}
    with open(output, "w", encoding="utf-8") as file:
        json.dump(results, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
