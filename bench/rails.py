"""Two cables of the Soft-RoCE guest, held to a rate so that they and not the processor are the limit.

    rails.py BUILD ROUNDS OUTPUT [REGEX of cases]

Rates are taken in every round, each soon after that of one cable. Faults are tried once.
"""

import contextlib
import json
import os
import pathlib
import re
import signal
import subprocess
import sys
import time

import contenders

SERVER = "192.0.2.1"
CABLES = (("rdma0", "rdma1"), ("rdma2", "rdma3"))
ROUTES = (("192.0.2.2", "rdma0"), ("192.0.2.1", "rdma1"), ("198.51.100.2", "rdma2"),
          ("198.51.100.1", "rdma3"))


def batch(program, lines):
    subprocess.run([program, "-batch", "-"], input="\n".join(lines) + "\n", text=True, check=True)


def shape(cable, megabits, loss=0):
    # A packet would be received on the processor that happened to let it go, and so could overtake, as on no
    # real cable. Steered by flow, all of a queue pair's go to one.
    for end in CABLES[cable]:
        pathlib.Path(f"/sys/class/net/{end}/queues/rx-0/rps_cpus").write_text("3", encoding="ascii")
    batch("tc", [f"qdisc replace dev {end} root netem rate {megabits}mbit loss {loss}%"
                 for end in CABLES[cable]])


def routes():
    return [f"route replace {to} dev {end} table 7" for to, end in ROUTES]


def set_port(cable, up):
    near = CABLES[cable][0]
    batch("ip", [f"link set {near} up", routes()[2 * cable]] if up else [f"link set {near} down"])


def route_through_cables():
    """Both ends are on one host, where TCP and rdma_cm would otherwise never touch a cable."""
    batch("ip", routes() + ["rule add pref 1 iif lo lookup 7", "rule add pref 2 lookup local",
                            "rule del pref 0"])


class Stream:
    """bench/stream at both ends. It prints the time of each arrival, and ends at a wrong byte."""

    def __init__(self, build, scheme, open_transfers, options=""):
        command = [f"{build}/bench/stream", f"{scheme}://{SERVER}:{contenders.free_port()}",
                   str(open_transfers)]
        self.arrivals = open("/run/arrivals", "w+", encoding="ascii")
        self.ends = []
        for end, role, devices, output in (("on-rxe0", "receive", "rxe0,rxe2", self.arrivals),
                                           ("on-rxe1", "send", "rxe1,rxe3", subprocess.DEVNULL)):
            environment = os.environ | {"SLUICE_OPTIONS": f"{options},device={devices}"}
            self.ends.append(subprocess.Popen([end, *command, role], env=environment, stdout=output))
            self.await_lines(len(self.ends))
        time.sleep(2)

    def times(self):
        with open(self.arrivals.name, encoding="ascii") as lines:
            return [float(line) for line in lines if line.endswith("\n")]

    def await_lines(self, count):
        deadline = time.monotonic() + contenders.TIME_LIMIT_S
        while len(self.times()) < count:
            self.check()
            if time.monotonic() > deadline:
                raise contenders.Failed("nothing arrived")
            time.sleep(0.2)

    def check(self):
        if any(end.poll() is not None for end in self.ends):
            raise contenders.Failed("an operation failed, or had wrong bytes")

    def watch(self, seconds, meanwhile=lambda: None):
        """Returns Mb/s, and the longest time between two arrivals."""
        began = time.monotonic()
        meanwhile()
        time.sleep(max(0.0, began + seconds - time.monotonic()))
        ended = time.monotonic()
        self.await_lines(len(self.times()) + 1)
        times = self.times()
        pairs = [(one, other) for one, other in zip(times, times[1:]) if other > began and one < ended]
        return (8e-6 * contenders.BULK_BYTES * len(pairs) / (pairs[-1][1] - pairs[0][0]),
                max(other - one for one, other in pairs))

    def close(self):
        for end in self.ends:
            end.send_signal(signal.SIGSTOP)  # Or the second would report the death of the first.
        for end in self.ends:
            end.kill()
            end.wait()
        self.arrivals.close()


def ucx_rate(rails, open_transfers):
    if not contenders.ucx_program():
        raise contenders.Failed("UCX is not installed")
    port = contenders.free_port()
    command = [*contenders.ucx_command("tag_bw", contenders.BULK_BYTES, open_transfers, 100 * rails, 10),
               "-p", str(port)]

    def environment(first):
        devices = ",".join(f"rxe{first + 2 * rail}:1" for rail in range(rails))
        return {"UCX_TLS": "rc_verbs,ud_verbs", "UCX_IB_GID_INDEX": "1", "UCX_NET_DEVICES": devices,
                "UCX_MAX_RNDV_RAILS": str(rails), "UCX_IB_ROCE_LOCAL_SUBNET": "y"}

    with subprocess.Popen(["on-rxe0", *command], env=os.environ | environment(0),
                          stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + contenders.TIME_LIMIT_S
            while server.poll() is None and not contenders.listens(port) and time.monotonic() < deadline:
                time.sleep(0.2)
            output = contenders.output_of(["on-rxe1", *command, SERVER], environment(1))
        finally:
            server.kill()
    return {"Mb/s": 8e-6 * 2**20 * float(contenders.last_row_of(output)[5])}


def orangefs_rate(build, rails):
    if not os.path.exists(os.environ.get("ORANGEFS_PREFIX", "/nonexistent")):
        raise contenders.Failed("ORANGEFS_PREFIX is not set")
    script = os.path.join(os.path.dirname(__file__), "orangefs.sh")
    output = contenders.output_of([script],
                                  {"SLUICE_OPTIONS": f"rails={rails}", "LD_LIBRARY_PATH": f"{build}/.libs"},
                                  limit_s=200)
    return {"Mb/s": 8e-6 * float(output.split()[0])}


def cases(build):
    """Returns the rates and the faults. Each has what it is compared with, and how it is run."""
    def steady(scheme="ib", open_transfers=8, rates=(40, 40), options="", lossy=None):
        def run():
            for cable, rate in enumerate(rates):
                shape(cable, rate)
            with contextlib.closing(Stream(build, scheme, open_transfers, options)) as stream:
                if lossy is None:
                    return {"Mb/s": stream.watch(5)[0]}
                shape(lossy, rates[lossy], 5)
                return dict(zip(("Mb/s", "stall, s"), stream.watch(12)))
        return run

    def outage(scheme, cable, set_well):
        def run():
            with contextlib.closing(Stream(build, scheme, 8)) as stream:
                stall = stream.watch(4, lambda: set_well(cable, False))[1]
                set_well(cable, True)
                time.sleep(7)
                return {"stall, s": stall, "Mb/s": stream.watch(3)[0]}
        return run

    def flapping(cable):
        def flap():
            for half in range(24):
                set_port(cable, half % 2 == 1)
                time.sleep(0.45)

        def run():
            with contextlib.closing(Stream(build, "ib", 8)) as stream:
                return dict(zip(("Mb/s", "stall, s"), stream.watch(12, flap)))
        return run

    def set_whole(cable, whole):
        shape(cable, 40, 0 if whole else 100)

    one, lone, file, ucx = ("One cable", "One cable, one transfer open",
                            "OrangeFS, a large write, one cable", "UCX, one cable")
    lone_ucx = "UCX, one cable, one transfer open"
    rates = {
        one: (one, steady(options="rails=1")),
        "Two cables": (one, steady()),
        "Two cables, rdma://": (one, steady("rdma")),
        "Cables of 40 and 10 Mb/s": (one, steady(rates=(40, 10))),
        "Cables of 10 and 40 Mb/s": (one, steady(rates=(10, 40))),
        lone: (lone, steady(options="rails=1", open_transfers=1)),
        "Two cables, one transfer open": (lone, steady(open_transfers=1)),
        "Two cables, rdma://, one transfer open": (lone, steady("rdma", 1)),
        file: (file, lambda: orangefs_rate(build, 1)),
        "OrangeFS, a large write, two cables": (file, lambda: orangefs_rate(build, 2)),
        ucx: (ucx, lambda: ucx_rate(1, 8)),
        "UCX, two cables": (ucx, lambda: ucx_rate(2, 8)),
        lone_ucx: (lone_ucx, lambda: ucx_rate(1, 1)),
        "UCX, two cables, one transfer open": (lone_ucx, lambda: ucx_rate(2, 1)),
    }
    faults = {}
    for cable, name in enumerate(("first", "second")):
        faults[f"The {name} cable loses 5%"] = steady(lossy=cable)
        for scheme in ("rdma", "ib"):
            faults[f"The {name} cable drops everything, {scheme}://"] = outage(scheme, cable, set_whole)
            faults[f"The {name} port goes down, {scheme}://"] = outage(scheme, cable, set_port)
        faults[f"The {name} cable flaps"] = flapping(cable)
    return rates, {name: (one, run) for name, run in faults.items()}


def main(build, rounds, output, pattern=""):
    route_through_cables()
    rates, faults = cases(build)
    figures = {}
    for name, (baseline, run) in [*rates.items()] * int(rounds) + [*faults.items()]:
        if not re.search(pattern, name):
            continue
        for cable in range(len(CABLES)):
            shape(cable, 40)
        try:
            taken = run()
        except contenders.Failed as failure:
            taken = {"failed": str(failure)}
        figures.setdefault(name, []).append(taken)
        latest = figures.get(baseline, [{}])[-1]
        if "Mb/s" in taken and "Mb/s" in latest:
            taken["ratio"] = taken["Mb/s"] / latest["Mb/s"]
        print(name, taken, file=sys.stderr, flush=True)
    with open(output, "w", encoding="utf-8") as file:
        json.dump(figures, file, indent=1)


if __name__ == "__main__":
    main(*sys.argv[1:])
