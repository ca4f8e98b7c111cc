"""What a server costs while it has nothing to do, and calls BMI every 10 ms as OrangeFS does."""

import glob
import time

import contenders
import pairs

PERIODS = 7
PERIOD_S = 2


def cpu_seconds(process):
    total = 0
    for path in glob.glob(f"/proc/{process.pid}/task/*/schedstat"):
        with open(path, encoding="ascii") as stat:
            total += int(stat.read().split()[0]) / 1e9
    return total


def over_bare_loop(build, environment):
    """Beside a process that only sleeps for 10 ms, again and again. The server must answer afterwards."""
    program, address = f"{build}/bench/requests", f"ib://127.0.0.1:{contenders.free_port()}"
    with contenders.running([program, "serve", address], environment) as server, \
            contenders.running([program, "nap"], {}) as bare:
        time.sleep(3)
        periods = []
        for _ in range(PERIODS):
            before = [cpu_seconds(server), cpu_seconds(bare)]
            time.sleep(PERIOD_S)
            periods.append([cpu_seconds(server) - before[0], cpu_seconds(bare) - before[1]])
        with contenders.running([program, "join", address, "1"], environment) as client:
            if not client.stdout.readline():
                raise contenders.Failed("the idle server does not answer")
    return pairs.ratio(*zip(*periods))
