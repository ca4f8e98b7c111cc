"""How to get one figure out of each program. Latencies are in us, rates in messages a second and
bandwidths in bytes a second. All traffic stays on this host."""

import collections
import contextlib
import json
import os
import shutil
import socket
import subprocess
import time

BULK_BYTES = 256 * 1024
TIME_LIMIT_S = 40


class Failed(Exception):
    """The program gave no figure."""


def output_of(command, environment, limit_s=TIME_LIMIT_S, stdin=None):
    try:
        # timeout(1) ends the command's children too.
        run = subprocess.run(["timeout", "-k", "2", str(limit_s), *command], text=True, stdin=stdin,
                             env=os.environ | environment, capture_output=True, check=True)
    except subprocess.CalledProcessError as error:
        last_words = (error.stderr.strip().splitlines() or ["no message"])[-1]
        raise Failed(f"status {error.returncode}: {last_words}") from error
    return run.stdout


def turns_of(command, environment, limit_s=TIME_LIMIT_S, stdin=None):
    """The figures of a program that prints a name and a figure for each turn, by name."""
    turns = collections.defaultdict(list)
    for line in output_of(command, environment, limit_s, stdin).splitlines():
        name, figure = line.split("\t")
        turns[name].append(float(figure))
    return turns


@contextlib.contextmanager
def running(command, environment, output=subprocess.PIPE, stdin=subprocess.PIPE):
    """A program that goes on until it is killed."""
    with subprocess.Popen(command, env=os.environ | environment, stdin=stdin, stdout=output,
                          text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def listens(port):
    # Connecting to find out would use up the one client that these servers take.
    for table in filter(os.path.exists, ("/proc/net/tcp", "/proc/net/tcp6")):
        with open(table, encoding="ascii") as rows:
            if any(row.split()[1].endswith(f":{port:04X}") and row.split()[3] == "0A" for row in rows):
                return True
    return False


def clients_output(command, environment, port_flags=("-p", "-p")):
    """Runs a server and a client."""
    port = free_port()
    with running([*command, port_flags[0], str(port)], environment, subprocess.DEVNULL) as server:
        deadline = time.monotonic() + TIME_LIMIT_S
        while server.poll() is None and not listens(port) and time.monotonic() < deadline:
            time.sleep(0.2)
        return output_of([*command, port_flags[1], str(port), "127.0.0.1"], environment)


def last_row_of(output):
    """The fields of its last row of numbers."""
    rows = [line.replace(",", " ").split() for line in output.splitlines()]
    rows = [row for row in rows if row and row[0].isdigit()]
    if not rows:
        raise Failed("it printed no result")
    return rows[-1]


def last_row(command, environment, port_flags=("-p", "-p")):
    return last_row_of(clients_output(command, environment, port_flags))


def perftest(scale):
    def run(program, *flags):
        return last_row([program, "-F", *map(str, flags)], {})

    return shutil.which("ib_send_lat") and {
        "latency": lambda: float(run("ib_send_lat", "-s", 8, "-n", 4000 * scale)[4]),
        "rate": lambda: 1e6 * float(run("ib_send_bw", "-N", "-s", 8, "-t", 64, "-n", 20000 * scale)[4]),
        "bandwidth": lambda: 2**20 * float(
            run("ib_write_bw", "-N", "-s", BULK_BYTES, "-t", 8, "-n", 200 * scale)[3]),
    }


def ucx_prefix():
    return os.environ.get("UCX_PREFIX", "/usr")


def ucx_program():
    return shutil.which("ucx_perftest", path=f"{ucx_prefix()}/bin")


def ucx_command(test, size, open_sends, count, warm_up):
    return [ucx_program(), *map(str, ("-v", "-f", "-t", test, "-s", size, "-O", open_sends, "-n", count, "-w", warm_up))]


def ucx_transports(emulated):
    return {"UCX_TLS": "rc_verbs,ud_verbs", "UCX_IB_GID_INDEX": "1",
            "UCX_NET_DEVICES": "rxe0:1"} if emulated else {"UCX_TLS": "rc"}


def ucx(scale, emulated):
    def run(test, size, open_sends, count):
        return last_row(ucx_command(test, size, open_sends, count * scale, count // 10), ucx_transports(emulated))

    return ucx_program() and {
        "latency": lambda: float(run("tag_lat", 8, 1, 4000)[1]),
        "rate": lambda: float(run("tag_bw", 8, 64, 20000)[7]),
        "bandwidth": lambda: 2**20 * float(run("tag_bw", BULK_BYTES, 8, 200)[5]),
    }


def libfabric(scale, emulated):
    environment = {"FI_UNIVERSE_SIZE": "4", "FI_OFI_RXM_USE_SRX": "0"} if emulated else {}
    command = ["fi_pingpong", "-p", "verbs;ofi_rxm", "-e", "rdm", "-S", "8", "-I", str(4000 * scale)]
    # fi_pingpong gives only the mean.
    return shutil.which("fi_pingpong") and {
        "latency": lambda: float(last_row(command, environment, ("-B", "-P"))[6]),
    }


def bmi_figures(sluice, environment):
    def run(case, size, field, *flags):
        command = [sluice, "perf", "--json", "--case", case, "-s", str(size), "-d", "700ms", *flags]
        return lambda: json.loads(output_of(command, environment))["results"][0][field]

    return {
        "latency": run("latency", 8, "median_us"),
        "latency, waiting": run("latency", 8, "median_us", "--wait"),
        "rate": run("rate", 8, "messages_per_second"),
        "bandwidth": run("bandwidth", BULK_BYTES, "bytes_per_second"),
        "read": run("read", BULK_BYTES, "bytes_per_second"),
        "read, waiting": run("read", BULK_BYTES, "bytes_per_second", "--wait"),
        "scatter": run("scatter", BULK_BYTES, "bytes_per_second"),
        "window 4": run("bandwidth", BULK_BYTES, "bytes_per_second", "-q", "4"),
    }


def orangefs_library():
    library = os.environ.get("ORANGEFS_PREFIX", "/nonexistent") + "/lib/libpvfs2.so"
    return library if os.path.exists(library) else None


def stock(sluice):
    """The same program, with OrangeFS's BMI_* functions in place of Sluice's."""
    if not orangefs_library():
        return None
    figures = bmi_figures(sluice, {"LD_PRELOAD": orangefs_library()})
    del figures["window 4"]  # It has none.
    return figures


def baseline(sluice):
    """Another build of Sluice, such as the last release, under the same program."""
    libraries = os.environ.get("BASELINE_BUILD", "/nonexistent") + "/.libs"
    return os.path.exists(libraries) and bmi_figures(sluice, {"LD_PRELOAD": f"{libraries}/libsluice.so.0"})


def all_contenders(sluice, emulated):
    """Each name with its figures by measure, or with None if it is not installed."""
    scale = 1 if emulated else 100
    return {"perftest": perftest(scale), "Sluice": bmi_figures(sluice, {}),
            "baseline": baseline(sluice), "stock": stock(sluice), "UCX": ucx(scale, emulated),
            "libfabric": libfabric(scale, emulated)}
