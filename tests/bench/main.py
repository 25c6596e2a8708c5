"""The command line of `make bench`: runs the chosen experiments and says if each met its target."""
import argparse
import os
import resource
import signal
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import burst
import fairness
import reload
import secure
import threads
import throughput
from setting import BenchError, Setting

# Each prints its results, and returns the ways in which it missed its target.
EXPERIMENTS: dict[str, Callable[[Setting], list[str]]] = {
    "throughput": throughput.run,
    "tls": secure.run_tls,
    "http2": secure.run_http2,
    "reload": reload.run,
    "fairness": fairness.run,
    "burst": burst.run,
    "threads": threads.run,
}


def positive(text: str) -> int:
    if not text.isdecimal() or int(text) == 0:
        raise argparse.ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def parse_arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="make bench BENCH_ARGS=",
                                     description="Measures eagerd beside other servers.")
    parser.add_argument("experiments", nargs="*", metavar="EXPERIMENT",
                        help=f"any of: {', '.join(EXPERIMENTS)} (default: all)")
    parser.add_argument("--rounds", type=positive, default=7, help="for each server (default: 7)")
    parser.add_argument("--seconds", type=positive, default=5, help="of a round (default: 5)")
    parser.add_argument("--build", type=Path, default=Path.cwd(), help="eagerd's build folder")
    arguments = parser.parse_args()
    for name in arguments.experiments:
        if name not in EXPERIMENTS:
            parser.error(f"unknown experiment \"{name}\"; there are: {', '.join(EXPERIMENTS)}")
    return arguments


def run_experiments(arguments: argparse.Namespace) -> list[str]:
    cpus = sorted(os.sched_getaffinity(0))
    if len(cpus) < 2:
        raise BenchError("two CPUs are needed, one for the server and one for wrk")
    _, most_files = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (most_files, most_files))
    misses: list[str] = []
    for name in arguments.experiments or EXPERIMENTS:
        with tempfile.TemporaryDirectory(prefix="eagerd-bench-") as scratch:
            setting = Setting(build=arguments.build.resolve(), scratch=Path(scratch),
                              rounds=arguments.rounds, seconds=arguments.seconds,
                              server_cpu=cpus[0], client_cpu=cpus[-1])
            print(f"==== {name} ====\n{setting.describe()}", flush=True)
            misses += [f"{name}: {miss}" for miss in EXPERIMENTS[name](setting)]
    return misses


def main() -> int:
    arguments = parse_arguments()
    # As an exception, a signal stops the servers on its way out.
    for number in (signal.SIGTERM, signal.SIGHUP):
        signal.signal(number, signal.default_int_handler)
    try:
        misses = run_experiments(arguments)
    except BenchError as error:
        misses = [str(error)]
    except KeyboardInterrupt:
        misses = ["interrupted"]
    for miss in misses:
        print(f"Failed: {miss}", file=sys.stderr)
    return 1 if misses else 0


if __name__ == "__main__":
    sys.exit(main())
