"""Draws the SVG plots: overhead per workload, RSS over time, and the threshold's trade-off."""

import math
from collections.abc import Sequence
from pathlib import Path

import matplotlib
from matplotlib.figure import Figure
from matplotlib.ticker import FixedLocator, NullLocator, StrMethodFormatter

from bench.comparison import Comparison
from bench.configs import THRESHOLD_STUDY
from bench.estimate import Estimate
from bench.report import SUITE_TITLES

_FIXED_COLOURS = {"baseline": "black", "control": "darkgrey", "strict": "C1"}
_OTHER_COLOURS = [f"C{index}" for index in (2, 3, 4, 5, 6, 8, 9)] + ["navy", "gold", "teal"]
_MEAN = "geometric mean"


def _colour(suite: Comparison, config: str) -> str:
    fixed = {**_FIXED_COLOURS, suite.headline: "C0"}
    if config in fixed:
        return fixed[config]
    others = [name for name in suite.configs if name not in fixed]
    return _OTHER_COLOURS[others.index(config) % len(_OTHER_COLOURS)]


def _whiskers(estimate: Estimate) -> list[list[float]]:
    low, high = estimate.interval or (estimate.value, estimate.value)
    return [[estimate.value - low], [high - estimate.value]]


def _overhead(suite: Comparison) -> Figure:
    groups = {name: [name] for name in suite.workloads}
    if len(groups) > 1:
        groups[_MEAN] = suite.workloads
    width = 0.8 / len(suite.configs)
    figure = Figure(figsize=(max(7, 2 + len(groups) * (0.3 + 0.07 * len(suite.configs))), 6.5))
    panels = figure.subplots(2, 1, sharex=True)
    metered = suite.is_metered
    metrics = ("CPU per unit", "Mean PSS") if metered else ("Time", "Mean RSS")
    for axes, metric in zip(panels, metrics, strict=True):
        values = [1.0]
        for slot, config in enumerate(suite.configs):
            colour = _colour(suite, config)
            axes.plot([], [], "s", color=colour, label=config)
            for place, names in enumerate(groups.values()):
                x = place - 0.4 + width * (slot + 0.5)
                if estimate := suite.mean(names, config, metric):
                    values.append(estimate.value)
                    axes.bar(
                        x, estimate.value - 1, width, bottom=1, color=colour,
                        yerr=_whiskers(estimate), error_kw={"linewidth": 0.5},
                    )  # fmt: skip
                elif any(suite.failure(name, config) for name in names):
                    axes.text(x, 1, " failed", color=colour, rotation=90, ha="center", size=7)
        axes.axhline(1, color="black", linewidth=0.6)
        axes.set(yscale="log", ylabel=f"{metric} / baseline")
        axes.set_ylim(min(values) / 1.15, max(values) * 1.2)
        fine = [0.7, 0.8, 0.9, 1.1, 1.2, 1.3, 1.75] if max(values) < 2.5 else []
        axes.yaxis.set_major_locator(FixedLocator([0.1, 0.5, 1, 1.5, 2, 3, 5, 10, 30, 100, *fine]))
        axes.yaxis.set_major_formatter(StrMethodFormatter("{x:g}"))
        axes.yaxis.set_minor_locator(NullLocator())
        axes.grid(axis="y", alpha=0.3)
    panels[0].set_title(f"{SUITE_TITLES[suite.suite]}, with 95% intervals")
    panels[0].legend(loc="upper left", bbox_to_anchor=(1, 1), frameon=False)
    panels[1].set_xticks(range(len(groups)), list(groups), rotation=30, ha="right")
    return figure


def _rss(suite: Comparison) -> Figure:
    columns = min(4, len(suite.workloads))
    rows = math.ceil(len(suite.workloads) / columns)
    figure = Figure(figsize=(3 + 2.5 * columns, 1 + 2 * rows))
    lines = {}
    for index, name in enumerate(suite.workloads):
        axes = figure.add_subplot(rows, columns, index + 1, title=name)
        for config in ["baseline", *(c for c in suite.configs if c != "control")]:
            series = next((s.rss_series for s in suite.samples(name, config) if s.rss_series), [])
            if series:
                times, sizes = zip(*series, strict=True)
                (lines[config],) = axes.plot(times, sizes, color=_colour(suite, config), lw=1)
        axes.set_ylim(bottom=0)
    figure.supxlabel("Seconds")
    figure.supylabel("RSS (MiB)")
    figure.legend(
        list(lines.values()), list(lines), loc="lower center", bbox_to_anchor=(0.5, 1), ncol=5
    )
    return figure


def _trade_off(suite: Comparison) -> Figure:
    figure = Figure(figsize=(6, 4))
    axes = figure.add_subplot(xlabel="Mean RSS / baseline", ylabel="Time / baseline")
    axes.set_title("Sweep threshold: time against memory")
    labels = {name: f"{percent}%" for name, percent in THRESHOLD_STUDY.items()}
    for config, label in {**labels, suite.headline: "default"}.items():
        if config not in suite.configs:
            continue
        memory, time = (suite.mean(suite.workloads, config, m) for m in ("Mean RSS", "Time"))
        if memory and time:
            point = (memory.value, time.value)
            style = "C2o" if config in labels else "C0s"
            axes.errorbar(*point, yerr=_whiskers(time), xerr=_whiskers(memory), fmt=style, lw=0.7)
            axes.annotate(label, point, xytext=(5, 5), textcoords="offset points")
    return figure


def draw(suites: Sequence[Comparison], folder: Path) -> list[str]:
    """Writes the plots and returns their file names."""
    # Text stays text, and the same results give the same bytes.
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "minesweeper"})
    figures = {}
    for suite in suites:
        if suite.configs:
            figures[f"{suite.suite}-overhead.svg"] = _overhead(suite)
        figures[f"{suite.suite}-rss.svg"] = _rss(suite)
        if THRESHOLD_STUDY.keys() & set(suite.configs):
            figures[f"{suite.suite}-threshold.svg"] = _trade_off(suite)
    for name, figure in figures.items():
        figure.tight_layout()
        figure.savefig(folder / name, bbox_inches="tight", metadata={"Date": None})
    return list(figures)
