"""Runs the unit and the wire tests for `make check`, and ends with one line that totals both."""
import argparse
import importlib.util
import os
import re
import subprocess
import sys
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

WIRE_TESTS = Path(__file__).resolve().parent / "wire"
# CUnit has no time limit of its own, and a deadlock must not hold the run for ever.
UNIT_TIME_LIMIT_S = 300
# The wire tests mostly wait, so this many at once suit even two cores.
WIRE_WORKERS = 4


@dataclass
class Totals:
    passed: int = 0
    failed: int = 0
    skip_reasons: list[str] = field(default_factory=list)
    faults: list[str] = field(default_factory=list)  # failures of no single test

    def add(self, suite: str, passed: int, failed: int, status: int) -> None:
        """A suite's own counts are not trusted to show a crash or an empty run."""
        self.passed += passed
        self.failed += failed
        if not failed and status != 0:
            ending = f"signal {-status}" if status < 0 else f"status {status}"
            self.faults.append(f"the {suite} tests ended with {ending}")
        elif not failed and not passed:
            self.faults.append(f"no {suite} test ran")

    def failures(self) -> int:
        return self.failed + len(self.faults)

    def __str__(self) -> str:
        skipped = f", {len(self.skip_reasons)} skipped" if self.skip_reasons else ""
        return f"{self.passed} passed, {self.failures()} failed{skipped}"


def run_unit_tests(program: Path | None, totals: Totals) -> None:
    if program is None:
        totals.faults.append("the unit tests need CUnit; on Debian, install libcunit1-dev, "
                             "then run configure again")
        return
    try:
        result = subprocess.run([program.resolve()], stdin=subprocess.DEVNULL,
                                stdout=subprocess.PIPE, timeout=UNIT_TIME_LIMIT_S)
    except subprocess.TimeoutExpired as expired:
        print((expired.stdout or b"").decode(errors="replace"))
        totals.faults.append(f"the unit tests did not end within {UNIT_TIME_LIMIT_S} s")
        return
    except OSError as error:
        totals.faults.append(f"the unit tests cannot be run: {error}")
        return
    output = result.stdout.decode(errors="replace").rstrip()
    counts = re.search(r"^(\d+) passed, (\d+) failed\Z", output, re.MULTILINE)
    # Labelled, so that the only bare line of totals is the last one.
    print(f"{output[:counts.start()]}Unit tests: {counts[0]}" if counts else output, flush=True)
    passed, failed = map(int, counts.groups()) if counts else (0, 0)
    totals.add("unit", passed, failed, result.returncode)


def run_wire_tests(report: Path, totals: Totals) -> None:
    if not all(map(importlib.util.find_spec, ("pytest", "xdist", "hpack"))):
        totals.faults.append(f"the wire tests need pytest, xdist and hpack for {sys.executable}; "
                             "on Debian, run ./bootstrap deps check")
        return
    report.unlink(missing_ok=True)
    # No cache and no bytecode, since the source tree may be read-only; no other plugins, since
    # what else is installed must not change the result.
    status = subprocess.call(
        [sys.executable, "-m", "pytest", "-q", "-p", "no:cacheprovider", f"--junitxml={report}",
         "-p", "xdist.plugin", f"--numprocesses={WIRE_WORKERS}", "--dist=loadfile",
         f"--rootdir={WIRE_TESTS}", WIRE_TESTS], stdin=subprocess.DEVNULL,
        env={**os.environ, "PYTHONDONTWRITEBYTECODE": "1", "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1"})

    # A test whose teardown fails too is listed twice.
    outcomes: dict[str, dict[str, str]] = {}
    for case in ElementTree.parse(report).iter("testcase") if report.exists() else ():
        outcome = outcomes.setdefault(f"{case.get('classname')}::{case.get('name')}", {})
        outcome.update((child.tag, child.get("message", "")) for child in case)
    passed = failed = 0
    for name, outcome in outcomes.items():
        if "failure" in outcome or "error" in outcome:
            failed += 1
        elif "skipped" in outcome:
            totals.skip_reasons.append(f"{name}: {outcome['skipped']}")
        else:
            passed += 1
    totals.add("wire", passed, failed, status)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--unit", type=Path, help="the CUnit program, if it could be built")
    parser.add_argument("--results", type=Path, required=True,
                        help="the folder for `totals` and `wire.xml`")
    arguments = parser.parse_args()

    totals = Totals()
    run_unit_tests(arguments.unit, totals)
    run_wire_tests(arguments.results / "wire.xml", totals)
    for reason in totals.skip_reasons:
        print(f"Skipped {reason}")
    for fault in totals.faults:
        print(f"Failed: {fault}")
    print(totals)
    (arguments.results / "totals").write_text(f"{totals}\n")
    return 1 if totals.failures() else 0


if __name__ == "__main__":
    sys.exit(main())
