"""What a server costs while it has nothing to do, and calls BMI every 10 ms as OrangeFS does."""

import glob
import os
import subprocess
import time

import contenders

SECONDS = 10


def cpu_seconds(pid):
    """Of the whole process, and of Sluice's own threads in it."""
    whole = own = 0
    for task in glob.glob(f"/proc/{pid}/task/*"):
        with open(f"{task}/schedstat", encoding="ascii") as stat, \
                open(f"{task}/comm", encoding="ascii") as name:
            seconds = int(stat.read().split()[0]) / 1e9
            whole += seconds
            own += seconds if name.read().startswith("sluice-") else 0
    return whole, own


def core_shares(sluice, environment):
    """Those two as parts of a core. The server must still answer afterwards."""
    address = f"ib://127.0.0.1:{contenders.free_port()}"
    with subprocess.Popen([sluice, "stress", "--listen", address], env=os.environ | environment,
                          stdout=subprocess.DEVNULL) as tool:
        try:
            time.sleep(4)
            with open(f"/proc/{tool.pid}/task/{tool.pid}/children", encoding="ascii") as children:
                server = int(children.read().split()[0])
            before = cpu_seconds(server)
            time.sleep(SECONDS)
            shares = [(now - then) / SECONDS for now, then in zip(cpu_seconds(server), before)]
            contenders.output_of([sluice, "stress", "--connect", address, "-c", "1", "-n", "1"],
                                 environment)
        finally:
            tool.terminate()
    return shares
