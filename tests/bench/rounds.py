"""Measures servers in interleaved rounds, so that a change in the machine's speed meets all."""
from collections.abc import Callable
from statistics import mean, median
from typing import TypeVar

from load import Load
from server import Server

Results = dict[str, list[Load]]  # by the server's name, in the order of the rounds
Case = TypeVar("Case")
Outcome = TypeVar("Outcome")


def combine(slices: list[Load]) -> Load:
    return Load(requests=sum(load.requests for load in slices),
                requests_per_s=mean(load.requests_per_s for load in slices),
                p50_ms=median(load.p50_ms for load in slices),
                p99_ms=median(load.p99_ms for load in slices),
                cpu_us_per_request=mean(load.cpu_us_per_request for load in slices),
                socket_errors=sum(load.socket_errors for load in slices),
                non_2xx=sum(load.non_2xx for load in slices))


def in_turn(cases: list[Case], turn: int) -> list[Case]:
    """Each has its turn at going first."""
    first = turn % len(cases)
    return cases[first:] + cases[:first]


def alternate(names: list[str], rounds: int,
              measure: Callable[[str], Outcome]) -> dict[str, list[Outcome]]:
    """For measurements that cannot be cut into slices. An outcome's text shows the progress."""
    outcomes: dict[str, list[Outcome]] = {name: [] for name in names}
    for index in range(rounds):
        print(f"Round {index + 1} of {rounds}:", end="", flush=True)
        for name in in_turn(names, index):
            outcomes[name].append(measure(name))
        print(";".join(f"  {name} {taken[-1]}" for name, taken in outcomes.items()), flush=True)
    return outcomes


def interleave(servers: list[Server], rounds: int, slices: int,
               measure: Callable[[Server], Load]) -> Results:
    """The servers take turns within a round too: a shared machine's speed changes in seconds."""
    results: Results = {server.name: [] for server in servers}
    for index in range(rounds):
        print(f"Round {index + 1} of {rounds}:", end="", flush=True)
        taken: Results = {server.name: [] for server in servers}
        for turn in range(index * slices, (index + 1) * slices):
            for server in in_turn(servers, turn):
                taken[server.name].append(measure(server))
        for name, loads in taken.items():
            results[name].append(combine(loads))
            print(f"  {name} {results[name][-1].requests_per_s:,.0f}/s", end="")
        print(flush=True)
    return results


def median_rate(loads: list[Load]) -> float:
    return median(load.requests_per_s for load in loads)


def print_table(results: Results) -> None:
    rows = [["Server", "Requests/s", "Slowest round", "Fastest round", "CPU us/request", "p99 ms",
             "Socket errors", "Non-2xx"]]
    for name, loads in results.items():
        rates = [load.requests_per_s for load in loads]
        rows.append([name, f"{median_rate(loads):,.0f}", f"{min(rates):,.0f}", f"{max(rates):,.0f}",
                     f"{median(load.cpu_us_per_request for load in loads):.2f}",
                     f"{median(load.p99_ms for load in loads):.2f}".replace("nan", "-"),
                     str(sum(load.socket_errors for load in loads)),
                     str(sum(load.non_2xx for load in loads))])
    print_markdown(rows)


def print_markdown(rows: list[list[str]]) -> None:
    """As the manual has it."""
    widths = [max(map(len, column)) for column in zip(*rows)]
    print()
    for row in [rows[0], ["-" * (width - 1) + ":" for width in widths], *rows[1:]]:
        print("|", " | ".join(cell.rjust(width) for cell, width in zip(row, widths)), "|")
    print(flush=True)


def errors_in(results: Results) -> list[str]:
    """A fast 503 is not throughput."""
    return [f"{name} had socket errors or replies other than 2xx" for name, loads in results.items()
            if any(load.socket_errors or load.non_2xx for load in loads)]
