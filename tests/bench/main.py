"""The command line of `make bench`: runs the chosen experiments and says if each met its target."""
import argparse
import importlib.util
import os
import re
import resource
import signal
import sys
import tempfile
import time
from pathlib import Path

import chart
import programs
import report
import rounds
from catalogue import EXPERIMENTS
from experiment import Experiment, Result
from recipes import PEERS
from setting import LIBURING, BenchError, Setting, find, not_installed, output_of, require


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def peer_names(text: str) -> tuple[str, ...]:
    known = {name.lower(): name for name in PEERS}
    words = [] if text == "none" else text.lower().split(",")
    if not set(words) <= set(known):
        raise argparse.ArgumentTypeError(f"{text} is not none, or a list from {','.join(known)}")
    return tuple(known[word] for word in words)


def named(word: str) -> list[Experiment]:
    """The one of that name, or else those whose names go on from it with a dash."""
    return ([one for one in EXPERIMENTS if one.name == word]
            or [one for one in EXPERIMENTS if one.name.startswith(f"{word}-")])


def parse_arguments() -> argparse.Namespace:
    names = ", ".join(dict.fromkeys(re.sub(r"^(survey-\w+).*", r"\1", experiment.name)
                                    for experiment in EXPERIMENTS))
    parser = argparse.ArgumentParser(prog="make bench BENCH_ARGS=",
                                     description="Measures eagerd beside other servers.")
    parser.add_argument("experiments", nargs="*", metavar="EXPERIMENT",
                        help=f"any of these, or the part before a dash: {names} "
                        "(default: all that have a target)")
    parser.add_argument("--rounds", type=positive, default=7, help="for each server (default: 7)")
    parser.add_argument("--seconds", type=positive, default=2, help="of most rounds (default: 2)")
    parser.add_argument("--peers", type=peer_names,
                        help=f"none, or some of {','.join(PEERS).lower()} "
                        "(default: all that are installed)")
    parser.add_argument("--build", type=Path, default=Path.cwd(), help="eagerd's build folder")
    parser.add_argument("--baseline", type=Path, metavar="BUILD",
                        help="another build's folder, to measure in the same run")
    arguments = parser.parse_args()
    for word in arguments.experiments:
        if not named(word):
            parser.error(f"unknown experiment \"{word}\"; there are: {names}")
    for flag, folder in (("--build", arguments.build), ("--baseline", arguments.baseline)):
        if folder and not (folder / "eagerd").is_file():
            parser.error(f"there is no eagerd in {folder}; name its folder with {flag}")
    arguments.absent_peers = () if arguments.peers is not None else tuple(
        name for name, peer in PEERS.items() if not all(map(find, peer.needs)))
    if arguments.peers is None:
        arguments.peers = tuple(name for name in PEERS if name not in arguments.absent_peers)
    return arguments


def prepare(chosen: list[Experiment], setting: Setting) -> str:
    """Finds what is missing before anything is measured. Returns the head of the report."""
    wanted = {case.program for one in chosen for case in rounds.cases_of(one, setting)}
    peers = [name for name in PEERS if name in wanted]
    require("taskset", "cc", LIBURING, "curl", "h2load",
            *(need for name in peers for need in PEERS[name].needs))
    try:
        output_of(str(programs.client(setting)), "--check")
    except BenchError as error:
        raise BenchError(str(error).partition("client: ")[2].strip() or error) from None
    if not importlib.util.find_spec("matplotlib"):
        raise not_installed(["python3-matplotlib"])
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    os.sched_setaffinity(0, setting.client_cpus)
    return report.describe(setting, peers)


def run_all(chosen: list[Experiment], setting: Setting) -> bool:
    """Returns whether all passed. An interrupted run still reports the finished experiments."""
    description = prepare(chosen, setting)
    print(description, flush=True)
    results: list[Result] = []
    began = time.monotonic()
    try:
        with setting.cleanups, rounds.Jvms() as jvms:
            for number, experiment in enumerate(chosen, 1):
                minutes, seconds = divmod(int(time.monotonic() - began), 60)
                print(f"==== {number} of {len(chosen)}, at {minutes}:{seconds:02}: "
                      f"{experiment.name}. {experiment.title}", flush=True)
                results.append(result := rounds.run(experiment, setting, jvms))
                print(*result.scores(), *result.misses(), "", sep="\n", flush=True)
    finally:
        if results:  # never replace the last report with an empty one
            (folder := setting.build / "bench").mkdir(exist_ok=True)
            text = report.markdown(results, description, len(chosen))
            (folder / "report.md").write_text(text, "utf-8")
            print(text, flush=True)
            chart.draw(results, folder / "chart.svg")
            print(f"After {time.monotonic() - began:.0f} s, the report and chart are in {folder}")
    return not any(result.misses() for result in results)


def main() -> int:
    arguments = parse_arguments()
    wanted = {one.name for word in arguments.experiments for one in named(word)}
    chosen = [one for one in EXPERIMENTS if one.name in wanted or not (wanted or one.is_optional)]
    if arguments.baseline:
        chosen = [experiment.beside(arguments.baseline.resolve()) for experiment in chosen]
    # As an exception, a signal stops the servers on its way out.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        if len(cpus := sorted(os.sched_getaffinity(0))) < 2:
            raise BenchError("two CPUs are needed, one for the server and one for the client")
        # /tmp may be a tmpfs, whose files are not cached.
        with tempfile.TemporaryDirectory(prefix="eagerd-bench-", dir="/var/tmp") as scratch:
            return 0 if run_all(chosen, Setting(
                build=arguments.build.resolve(), scratch=Path(scratch), rounds=arguments.rounds,
                seconds=arguments.seconds, peers=arguments.peers,
                absent_peers=arguments.absent_peers, server_cpus=(cpus[0],),
                client_cpus=(cpus[-1],))) else 1
    except (BenchError, KeyboardInterrupt) as error:
        print(f"Failed: {str(error) or 'interrupted'}", file=sys.stderr)
        return 1


if __name__ == "__main__":
    sys.exit(main())
