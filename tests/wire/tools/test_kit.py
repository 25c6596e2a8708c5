"""The test kit, as installed. The requests and what they must give are in tests/kit/cases.c."""
import re

import pytest

from harness import CC, SANITIZED, SOURCE, compile_module, run
from installation import output


@pytest.fixture(scope="module")
def cases(installed, tmp_path_factory):
    folder = tmp_path_factory.mktemp("kit")
    for name in ("mod_tested", "mod_streams"):
        compile_module(folder / f"{name}.so", SOURCE / f"tests/modules/{name}.c")
    output(*CC, "-g", SOURCE / "tests/kit/cases.c", *installed.kit_flags(), "-lcunit",
           "-o", folder / "cases")
    return folder / "cases"


@pytest.fixture(autouse=True)
def bundled_modules(installed, monkeypatch):
    monkeypatch.setenv("EAGERD_MODULES", str(installed.lib / "eagerd"))


@pytest.mark.parametrize("name", ["routing", "headers", "bodies", "refusals", "filters", "files",
                                  "timeout", "streams", "failures", "hosts", "interceptors",
                                  "ranges", "streamed_edges"])
def test_from_cunit(cases, name):
    assert re.search(r"tests +1 +1 +1 +0", output(cases, name, cwd=cases.parent))


def test_closing_runs_fini_and_stop(cases):
    steps = re.findall(r"@(\w+)", output(cases, "routing", cwd=cases.parent))
    assert steps == ["start", "init", "fini", "stop"]


def test_closing_waits_for_tasks(cases):
    steps = re.findall(r"@(\w+)", output(cases, "tasks", cwd=cases.parent))
    assert steps == ["start", "init", "task", "fini", "stop"]


def test_the_log_is_standard_error_and_obeys_its_level(cases):
    assert "showing 7" in run(cases, "routing", cwd=cases.parent).stderr
    assert run(cases, "headers", cwd=cases.parent).stderr == ""


def symbols(file, which):
    return set(re.findall(r" (\w+)(?:@.*)?$", output("nm", "--dynamic", which, file), re.MULTILINE))


def test_it_has_the_servers_whole_api_and_nothing_of_its_processes(installed):
    kit = installed.lib / "libeagerd-test.so"
    api = {name for name in symbols(installed.eagerd, "--defined-only") if name.startswith("eg_")}
    assert "eg_route" in api and api <= symbols(kit, "--defined-only")
    assert not {"exit", "eg_module_descriptor"} & symbols(kit, "--defined-only")
    assert not {"socket", "fork", "uv_spawn"} & symbols(kit, "--undefined-only")


@pytest.mark.extra
@pytest.mark.skipif(SANITIZED, reason="valgrind cannot run a program built with a sanitizer")
def test_it_is_clean_under_valgrind(cases):
    result = run("valgrind", "--leak-check=full", "--error-exitcode=9", cases, cwd=cases.parent,
                 timeout=120)
    assert result.returncode == 0 and "ERROR SUMMARY: 0 errors" in result.stderr, result
