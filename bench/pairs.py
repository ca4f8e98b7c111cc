"""Ratios of figures that were taken side by side, so that a drift in the machine's speed cancels."""

import random
import statistics

LEAST_FOR_INTERVAL = 5


def ratio(ours, theirs):
    """The median of the pairs' ratios, and a 95% bootstrap interval for it if there are enough."""
    ratios = [one / other for one, other in zip(ours, theirs)]
    if len(ratios) < LEAST_FOR_INTERVAL:
        return {"ratio": statistics.median(ratios)}
    draws = random.Random(0)
    medians = [statistics.median(draws.choices(ratios, k=len(ratios))) for _ in range(2000)]
    low, *_, high = statistics.quantiles(medians, n=40)
    return {"ratio": statistics.median(ratios), "low": low, "high": high}


def describe(found):
    if "low" not in found:
        return f"{found['ratio']:.2f}"
    level = ", level" if found["low"] <= 1 <= found["high"] else ""
    return f"{found['ratio']:.2f} ({found['low']:.2f} to {found['high']:.2f}{level})"
