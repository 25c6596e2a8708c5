"""Draws a panel of bars for each experiment that has a target. Equal results give equal bytes."""
import math
from pathlib import Path
from typing import Any

from experiment import Result
from figures import values

COLUMNS = 3
OURS, THEIRS, MISSED = "#1f6fb2", "#b4bac1", "#b3261e"
STYLE = {"svg.fonttype": "none", "svg.hashsalt": "eagerd", "font.size": 8.5,
         "font.family": "sans-serif", "font.sans-serif": ["DejaVu Sans", "Verdana"]}


def panel(axes: Any, result: Result) -> None:
    metric, score = result.experiment.metric, result.scores()[0]
    bars = [(name, median, values(samples, metric)) for name, samples in result.rounds.items()
            if (median := result.median(name, metric)) is not None]
    target = (score.target.must or 0) * (score.base or 1)
    widest = max(target, *(max(taken) for _, _, taken in bars))
    for place, (name, median, taken) in enumerate(bars):
        axes.barh(place, median, 0.7, color=OURS if name.startswith("eagerd") else THEIRS)
        axes.plot([min(taken), max(taken)], [place, place], color="black", linewidth=0.8)
        axes.text(1.38 * widest, place, metric.show(median), ha="right", va="center")
    axes.plot([target, target], [-0.6, len(bars) - 0.4], "--", color=MISSED, linewidth=1)
    axes.set_yticks(range(len(bars)), [name.removeprefix("eagerd, ") for name, _, _ in bars])
    axes.set(xlim=(0, 1.38 * widest), ylim=(max(len(bars), 3) - 0.4, -0.6), xticks=[],
             frame_on=False)
    axes.tick_params(length=0)
    axes.set_title(f"{result.experiment.title}\n{metric.unit}, "
                   f"{'more' if metric.more_is_better else 'less'} is better: "
                   f"{result.verdict(score)}", loc="left", fontsize=9,
                   color=MISSED if result.misses() else "black")


def draw(results: list[Result], file: Path) -> None:
    # Imported late: libraries that this process shares with a server lower that server's PSS.
    from matplotlib import rc_context
    from matplotlib.figure import Figure

    judged = [result for result in results if result.scores() and result.scores()[0].target.must]
    rows = math.ceil(len(judged) / COLUMNS)
    with rc_context(STYLE):
        figure = Figure(figsize=(11.5, 0.5 + 1.5 * rows), layout="constrained")
        figure.suptitle("Bars are medians, eagerd's in blue. A black line spans the rounds, and "
                        "the dashed one is what eagerd must reach.", fontsize=9)
        for index, result in enumerate(judged):
            panel(figure.add_subplot(rows, COLUMNS, index + 1), result)
        figure.savefig(file, metadata={"Date": None, "Creator": None})
