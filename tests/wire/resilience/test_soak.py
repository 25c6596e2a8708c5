"""A short `make soak`, and that its checks can fail."""
import json
import os
import re
import sys

import pytest

from harness import BUILD, SOURCE, SUPPORT, run

sys.path.append(str(SOURCE / "tests/soak"))
from accounts import (COUNTERS, Change, History, Ledger, Outcome, Request,  # noqa: E402
                      check_counters, check_growth, check_outcomes, check_runs)

HISTORY = History(deploys=[Change(0, 0, "old"), Change(10, 11, "new")], crashes=[Change(20, 21)])


def soak(folder, seconds, *options):
    """The exit status, the checks that failed, and the output."""
    result = run(sys.executable, "-B", SOURCE / "tests/soak/main.py", "--seconds", seconds,
                 "--rate", 100, "--seed", 1, *options, timeout=600,
                 env={**os.environ, "EAGERD_BUILD": str(BUILD), "TMPDIR": str(folder),
                      "PYTHONPATH": str(SUPPORT)})
    failed = set(re.findall(r"^(.+?)  .*FAILED \(\d+\)$", result.stdout, re.MULTILINE))
    return result.returncode, failed, result.stdout + result.stderr


@pytest.mark.extra
def test_a_short_soak_with_every_kind_of_change_passes(tmp_path):
    status, failed, output = soak(tmp_path, 15, "--gap", 0.23)
    assert (status, failed) == (0, set()), output
    for change in ("reload", "rollback", "renew", "reopen", "bad deploy", "set", "reset", "crash",
                   "crash in reload"):
        assert re.search(rf"\d {change}[,\n]", output), output


@pytest.mark.extra
def test_a_module_that_misbehaves_fails_the_soak(tmp_path):
    faults = ("corrupt", "twice", "memory", "descriptor", "process", "log")
    status, failed, output = soak(tmp_path, 3, *(f"--fault={fault}" for fault in faults))
    assert status == 1 and failed >= {
        "outcomes", "runs", "executors' counters", "generation's heap, KiB",
        "generation's descriptors", "stray processes", "unexpected log lines"}, output


def request(outcome, at=20, protocol="http1", **fields):
    return Request(1, protocol=protocol, outcome=Outcome[outcome], began=at, ended=at + 0.5,
                   **{"connected": at, "deploy": "new", **fields})


def ledger(*runs, before="", after=""):
    return Ledger(before + "start 7 a\n" + "".join(f"run 7 {number}\n" for number in runs) + after)


@pytest.mark.parametrize("allowed, forbidden", [
    (request("ANSWERED"), request("FAILED")),
    (request("ANSWERED"), Request(1)),
    (request("ANSWERED", 10.5, deploy="old"), request("ANSWERED", 12, deploy="old")),
    (request("ANSWERED", 9.9), request("ANSWERED", 5)),
    (request("ANSWERED", 12, "tls", connected=5),
     request("ANSWERED", 12, "tls", deploy="old", connected=5)),
    (request("ANSWERED", 10, "tls"), request("ANSWERED", 10, "tls", closes=True)),
    (request("ANSWERED", 20, "h2"), request("ANSWERED", 20, "h2", closes=True)),
    (request("CRASHED", route="slow/crash"), request("CRASHED")),
    (request("CRASHED", route="slow/crash"), request("CRASHED", route="slow/crash", closes=True)),
])
def test_an_outcome_is_allowed_only_where_the_manual_says(allowed, forbidden):
    assert check_outcomes([allowed], HISTORY) == []
    assert len(check_outcomes([forbidden], HISTORY)) == 1


@pytest.mark.parametrize("outcome, allowed", [
    ("ANSWERED", [1]), ("CRASHED", [1]), ("ABANDONED", [0, 1])])
def test_the_ledger_must_agree_with_the_client(outcome, allowed):
    assert [count for count in range(3)
            if not check_runs([request(outcome)], ledger(*[1] * count))] == allowed


def test_a_run_that_nobody_asked_for_is_noticed():
    assert check_runs([], ledger(2)) == ["request 2 ran, but was never sent"]


def complaints_about(**counters):
    """An earlier process with the same pid has crashed."""
    report = json.dumps({"executors": {"default": dict.fromkeys(COUNTERS, 0) | counters}})
    return check_counters([request("CRASHED")],
                          ledger(2, before="start 7 a\nrun 7 1\n", after=f"end 7 {report}\n"))


def test_the_final_counters_must_agree_with_the_ledger():
    assert not complaints_about(submitted=3, completed=1, cancelled=2)
    assert complaints_about(submitted=2, completed=2)
    assert complaints_about(submitted=2, completed=1)
    assert complaints_about(submitted=2, completed=1, queued=1)
    assert complaints_about(submitted=2, completed=1, rejected=1)


def test_only_a_generation_that_crashed_may_give_no_final_counters():
    assert not check_counters([request("CRASHED")], ledger(1))
    assert check_counters([request("ANSWERED")], ledger(1))


def test_growth_is_held_to_its_limit():
    assert not check_growth([10, 12, 9], 2)
    assert check_growth([10, 13, 9], 2) and check_growth([10], 2)
