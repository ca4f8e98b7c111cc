"""report.py DIRECTORY: makes a table, results.json and results.svg of the other JSON files."""

import json
import pathlib
import statistics
import sys

import matplotlib

import pairs

matplotlib.use("Agg")
from matplotlib import pyplot  # noqa: E402 (the back end must be chosen first)

# Each measure: its title, unit, the unit's size, and whose figure in which measure is 1.
ROWS = {
    "latency": ("Latency, 8 B", "us", 1, ("latency", "perftest")),
    "latency, waiting": ("The same, waiting", "us", 1, ("latency", "perftest")),
    "rate": ("Message rate, 8 B", "k/s", 1e3, ("rate", "perftest")),
    "bandwidth": ("Bandwidth, 256 KiB", "MiB/s", 2**20, ("bandwidth", "perftest")),
    "read": ("Reads as OrangeFS posts them", "MiB/s", 2**20, ("bandwidth", "perftest")),
    "read, waiting": ("The same reads, waiting", "MiB/s", 2**20, ("bandwidth", "perftest")),
    "scatter": ("Into 64 pieces", "MiB/s", 2**20, ("bandwidth", "Sluice")),
    "window 4": ("Window of 4", "MiB/s", 2**20, ("bandwidth", "Sluice")),
}


def summarise(samples):
    summary = {}
    for measure, (_, unit, size, (base_measure, base_name)) in ROWS.items():
        base = samples.get(base_measure, {}).get(base_name)
        summary[measure] = {
            name: {"median": statistics.median(values) / size, "least": min(values) / size,
                   "most": max(values) / size, "unit": unit, "rounds": len(values),
                   "ratio": pairs.ratio(values, base) if base and base is not values else None}
            for name, values in samples.get(measure, {}).items() if values}
    return summary


def print_table(results):
    print("| Measure | Program | Median | Least to most | Ratio | Of |\n|---|---|--:|--:|--:|---|")
    for measure, figures in results["measures"].items():
        title, unit, _, (base_measure, base_name) = ROWS[measure]
        for name, row in figures.items():
            ratio = pairs.describe(row["ratio"]) if row["ratio"] else ""
            print(f"| {title} | {name} | {row['median']:.1f} {unit} | {row['least']:.1f} to "
                  f"{row['most']:.1f} | {ratio} | {base_name}'s {base_measure} |")
    print("\n| Measure | Sluice |\n|---|--:|")
    print(f"| 32 equal clients, slowest over fastest | {results['slowest_over_fastest']:.2f} |")
    for label, value in results["counts"].items():
        print(f"| {label} | {value:.{0 if value >= 100 else 2}f} |")
    for label, gain in results["gains"].items():
        print(f"| {label} | {pairs.describe(gain)} |")
    print()
    for name in results["left_out"]:
        print(f"Left out, as it is not installed: {name}")
    for name, reason in results["failures"].items():
        print(f"No figure from {name}: {reason}")


def print_rails(figures):
    def spread(runs, key, digits):
        values = [run[key] for run in runs if key in run]
        if not values:
            return ""
        ends = f" ({min(values):.{digits}f} to {max(values):.{digits}f})" if values[1:] else ""
        return f"{statistics.median(values):.{digits}f}{ends}"

    print("\n| Case | Mb/s | Over one cable | Longest stall, s | Failed |\n|---|--:|--:|--:|---|")
    for name, runs in figures.items():
        failures = "; ".join(sorted({run["failed"] for run in runs if "failed" in run}))
        print(f"| {name} | {spread(runs, 'Mb/s', 1)} | {spread(runs, 'ratio', 2)} |",
              f"{spread(runs, 'stall, s', 2)} | {failures} |")


def plot(results, path):
    measures = {measure: figures for measure, figures in results["measures"].items() if figures}
    matplotlib.rcParams["svg.fonttype"] = "none"
    figure, panels = pyplot.subplots(2, 4, figsize=(14, 4.5), layout="constrained")
    for panel, (measure, figures) in zip(panels.flat, measures.items()):
        title, unit, _, _ = ROWS[measure]
        rows = figures.values()
        spread = [[row["median"] - row["least"] for row in rows],
                  [row["most"] - row["median"] for row in rows]]
        panel.barh(list(figures), [row["median"] for row in rows], xerr=spread,
                   color=["#1f77b4" if name == "Sluice" else "#bbbbbb" for name in figures])
        panel.set_ylim(5.6, -0.6)
        panel.set_title(title)
        panel.set_xlabel(f"{unit} ({'less' if unit == 'us' else 'more'} is better)")
    for unused in panels.flat[len(measures):]:
        unused.remove()
    figure.suptitle(f"Medians and ranges on {results['device']}")
    figure.savefig(path, metadata={"Date": None})


def main(directory):
    folder = pathlib.Path(directory)
    results = json.loads((folder / "race.json").read_text())
    for name in ("cable.json", "counts.json"):
        for part, rows in json.loads((folder / name).read_text()).items():
            results[part] = results.get(part, {}) | rows
    results["measures"] = summarise(results["samples"])
    results["rails"] = json.loads((folder / "rails.json").read_text())
    (folder / "results.json").write_text(json.dumps(results, indent=2))
    print_table(results)
    print_rails(results["rails"])
    plot(results, folder / "results.svg")
    print(f"Written: {folder}/results.json and results.svg")


if __name__ == "__main__":
    main(*sys.argv[1:])
