"""Writes the full table of results as Markdown."""
import os
import platform
import re
from pathlib import Path

from experiment import Result, Score
from figures import CPU, Metric, values
from recipes import PEERS
from rounds import jvm_warm_up_s
from setting import Setting, output_of

NOTABLE_STEAL = 0.02
COLUMNS = {"Experiment": "---", "Server": "---", "Median": "--:", "Spread": "--:",
           "CPU µs/request": "--:", "Errors": "--:", "Ratio": "---", "Must": "--:", "Aim": "--:",
           "Verdict": "---", "Also": "---"}


def describe(setting: Setting, peers: list[str]) -> str:
    model = re.search(r"(?m)^model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    versions = [output_of(f"{setting.build}/eagerd", "-v").split()[-1].replace("/", " "),
                *(f"{name} {PEERS[name].version()}" for name in peers)]
    if any(PEERS[name].is_java for name in peers):
        versions.append(f"{output_of('java', '--version').splitlines()[0]} with "
                        f"{jvm_warm_up_s(setting)} s of warm-up")
    absent = (f"- Left out, as not installed: {', '.join(setting.absent_peers)}\n"
              if setting.absent_peers else "")
    return (f"- Machine: {model[1] if model else platform.machine()}, {os.cpu_count()} CPUs, "
            f"{platform.freedesktop_os_release()['PRETTY_NAME']}, Linux {platform.release()}\n"
            f"- Servers: {', '.join(versions)}\n{absent}"
            f"- Run: `--rounds {setting.rounds} --seconds {setting.seconds}`, begun at a load "
            f"average of {os.getloadavg()[0]:.1f}\n")


def bound(score: Score, value: float | None) -> str:
    if value is None:
        return ""
    return f"{'≥' if score.metric.more_is_better else '≤'} {value:g}{' ×' if score.base else ''}"


def judgement(result: Result, scores: list[Score]) -> list[str]:
    """The cells from Ratio to Verdict."""
    cells = [[str(score) if score.base else "", bound(score, score.target.must),
              bound(score, score.target.aim), result.verdict(score)] for score in scores]
    return ["; ".join(row[column] for row in cells if row[column]) for column in range(4)]


def rows(result: Result) -> list[list[str]]:
    experiment = result.experiment

    def shown(name: str, metric: Metric, with_unit: bool = True) -> str:
        value = result.median(name, metric)
        return "" if value is None else metric.show(value) + with_unit * f" {metric.unit}"

    table = []
    for index, case in enumerate(experiment.cases):
        if case.name in result.rounds:
            taken = values(result.rounds[case.name], experiment.metric)
            scores = [score for score in result.scores() if score.target.case == index]
            table.append([
                "", case.name, shown(case.name, experiment.metric) or "no result",
                "–".join(experiment.metric.show(end(taken)) for end in (min, max) if taken[1:]),
                shown(case.name, CPU, with_unit=False), f"{result.errors(case.name):,}",
                *judgement(result, scores),
                ", ".join(filter(None, (shown(case.name, one) for one in experiment.also)))])
    table = table or [["FAILED" if column == "Verdict" else "" for column in COLUMNS]]
    table[0][0] = f"`{experiment.name}`"
    if experiment.targets and not result.scores() and not result.faults():
        table[0][list(COLUMNS).index("Verdict")] = "not judged"
    if result.stolen >= NOTABLE_STEAL:
        table[0][0] += f" ({result.stolen:.0%} stolen)"
    return table


def markdown(results: list[Result], description: str, planned: int) -> str:
    table = [list(COLUMNS), list(COLUMNS.values()), *(row for one in results for row in rows(one))]
    misses = [f"- `{result.experiment.name}`: {miss.splitlines()[0]}\n"
              for result in results for miss in result.misses()]
    if len(results) < planned:
        misses.append(f"- The run ended after {len(results)} of {planned} experiments\n")
    return "\n".join([description, "".join(f"| {' | '.join(row)} |\n" for row in table),
                      "Missed or failed:\n\n" + "".join(misses) if misses
                      else "Nothing was missed, and nothing failed.\n"])
