"""counts.py BUILD ROUNDS OUTPUT: all that is measured on the soft adapter, in counts and in ratios."""

import json
import os
import re
import statistics
import subprocess
import sys

import contenders
import idle
import instructions
import pairs
import storm


def unready_per_thousand(sluice):
    """Over a whole stress run, its cold start included. Each process's adapter prints its counts."""
    printed = subprocess.run([sluice, "stress", "--soft", "-q", "0", "-d", "10"], text=True, check=True,
                             env=os.environ | {"SLUICE_SOFT": "stats=1"}, capture_output=True).stderr

    def total(name):
        return sum(map(int, re.findall(rf" {name}=(\d+)", printed)))

    return 1000 * total("rnr_events") / total("posts")


def gains_from_job_threads(build, registration_us, size_kib, rounds):
    """Over one job at a time. With free registrations it shows the most that the processors allow."""
    def plain(environment):
        command = [f"{build}/bench/writers", f"ib://127.0.0.1:{contenders.free_port()}", "8", str(1024 * size_kib)]
        return float(contenders.output_of(command, environment | {"LD_PRELOAD": f"{build}/.libs/libsluice-soft.so"}))

    def checked(environment):
        command = [f"{build}/.libs/sluice", "stress", "--soft", "--json", "-q", "0", "-w", "write", "-p", "1",
                   "-c", "8", "-s", f"{size_kib}K", "-d", "1"]
        return json.loads(contenders.output_of(command, environment))["bytes_per_second"]

    def settings(options, blocks_us=registration_us):
        return {"SLUICE_SOFT": f"profile=tavor,registration_us={blocks_us}", "SLUICE_OPTIONS": options}

    gains = {}
    for kind, rate in (("Writes", plain), ("Checked writes", checked)):
        usual, serial, free = zip(*((rate(settings("")), rate(settings("job_threads=1")), rate(settings("", 0)))
                                    for _ in range(rounds)))
        case = f"{kind} of {size_kib} KiB over `job_threads=1`, a registration blocking for {registration_us} us"
        gains |= {case: pairs.ratio(usual, serial), f"{case}: the most": pairs.ratio(free, serial)}
    return gains


def main(build, rounds, output):
    command = [f"{build}/bench/costs", f"ib://127.0.0.1:{contenders.free_port()}"]

    def soft(profile):
        return {"LD_PRELOAD": f"{build}/.libs/libsluice-soft.so", "SLUICE_SOFT": f"profile={profile}"}

    def run(profile, pattern, environment=None):
        flags = ["--benchmark_format=json", f"--benchmark_filter={pattern}"]
        return json.loads(contenders.output_of(command + flags, soft(profile) | (environment or {})))["benchmarks"]

    runs = [run("mlx5", "small") for _ in range(int(rounds))]
    alone, beside_peers, _ = runs[0]

    def cost_of(case):
        return statistics.median(cases[case]["cpu_time"] / cases[0]["cpu_time"] for cases in runs)

    counted = instructions.count(command, "idle_peers:0/unmatched:0", os.environ | soft("mlx5"))
    counted_request = instructions.count(command, "request", os.environ | soft("mlx5"))
    counted_bulk = instructions.count(command, "bulk", os.environ | soft("mlx5"))
    counts = {
        "Instructions per small message, in the method": counted["method"],
        "The same in libsluice-bmi": counted["front_end"],
        "Allocations, system calls and other library calls, but for copies": counted["library_calls"],
        "Instructions per unexpected message, sent as a list": counted_request["method"],
        "Doorbells per small message": alone["doorbells"],
        "Completions per small message": alone["completions"],
        "Instructions per 256 KiB transfer, both ends": counted_bulk["method"],
        "Cost of a message beside 4,096 idle peers": cost_of(1),
        "Cost of a message beside 100,000 unmatched receives": cost_of(2),
        "Pinned buffer bytes per idle peer": beside_peers["pinned_per_idle_peer"],
        "Receiver-not-ready events per 1,000 requests posted, 32 clients": unready_per_thousand(
            f"{build}/.libs/sluice"),
    }
    for profile, how in (("mlx5", "with"), ("tavor", "without")):
        (bulk,) = run(profile, "bulk")
        for name in ("registrations", "doorbells", "completions", "copied_bytes"):
            label = name.replace("_", " ").capitalize()
            counts[f"{label} per 256 KiB transfer, {how} memory windows"] = bulk[name]
    (stock,) = run("mlx5", "bulk", {"SLUICE_OPTIONS": "dialect=stock"})
    counts["Registrations per 256 KiB transfer in stock's dialect, with memory windows"] = stock["registrations"]
    gains = {f"{name}, over a bare loop's processor time": ratio
             for name, ratio in idle.over_bare_loop(build, soft("mlx5")).items()}
    for time_us, size_kib in ((50, 32), (50, 256), (200, 256)):
        gains |= gains_from_job_threads(build, time_us, size_kib, int(rounds))
    gains |= zip((f"99th percentile of small requests while {storm.CLIENTS:,} clients connect, over the quiet one",
                  "The same with only their first requests and plain verbs' queue pairs",
                  "The first of those two 99th percentiles, over the second",
                  "99th percentile when they are all killed, over the quiet one",
                  "The longest request then, over the same"),
                 storm.over_quiet(build, soft("mlx5,qp_command_us=300"), int(rounds)))
    with open(output, "w", encoding="utf-8") as file:
        json.dump({"counts": counts, "gains": gains}, file)


if __name__ == "__main__":
    main(*sys.argv[1:])
