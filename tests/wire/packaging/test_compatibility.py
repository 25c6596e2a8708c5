"""What release 1.0 promised still holds. See docs/migrating/compatibility.md."""
import json
import os
import re
import shutil
from pathlib import Path

import pytest

import surface
from certificates import signed
from harness import (BUILD, BUNDLED_MODULES, CC, EAGERD, SANITIZED, SOURCE, at, compile_module,
                     curl, free_port, pool, program, run, wait_until)
from installation import output
from monitoring import scrape, start_with_every_metric
from shelf import Shelf

RELEASE = SOURCE / "tests/compat/1.0"
KIT = BUILD / ".libs/libeagerd-test.so"
FREEZE = os.environ.get("EAGERD_FREEZE")


# ---- A module and a config that never change ----

def test_a_frozen_module_runs_with_a_frozen_config(prepare):
    server, secure_port = prepare(), free_port()
    shutil.copy(RELEASE / "eagerd.conf", server.config)
    (server.folder / "public").mkdir()
    (server.folder / "public/start.txt").write_text("the start")
    output(*CC, "-shared", "-fPIC", f"-I{RELEASE}/include", RELEASE / "mod_frozen.c", "-ljansson",
           "-o", server.folder / "mod_frozen.so")
    server.start(env={"PORT": str(server.port), "SECURE_PORT": str(secure_port),
                      "CHAIN": str(signed().chain), "KEY": str(signed().key),
                      "EAGERD_MODULES": str(BUNDLED_MODULES)})
    get = server.connect().request

    greeting = get("/shop/greet/you?times=2")
    assert greeting.text == "Hello you x2 3000 /shop filtered"
    assert {"frozen-mark": "<outer>", "x-site": "frozen.example"}.items() <= (
        greeting.headers.items())
    assert get("/shop/greet/loud").text == "HELLO LOUD X1 3000 /SHOP FILTERED!"
    assert get("/shop/later").text == "event: late\nid: 1\ndata: here\n\n"
    assert get("/files/").text == "the start"
    assert get("/absent").text == 'nothing "here"'
    assert [get(f"/shop/greet/{target}").status for target in (
        "you?times=10", "guest", "guest?ticket=golden")] == [400, 403, 200]
    assert get("/shop/greet/guest", headers={"X-Forwarded-For": "10.1.2.3"}).status == 200
    assert get("/a?b", headers={"Host": "www.old.example"}).headers["location"] == (
        "https://frozen.example/a?b")
    upload = f"https://127.0.0.1:{secure_port}/shop/upload"
    assert curl(upload, "-F", f"file=@{server.folder}/public/start.txt")[2] == (
        "start.txt text/plain the start")
    assert server.request("/shop/upload", "POST", bytes(1025)).status == 413

    assert "told 1 test" in server.ask("alarm-test")
    wait_until(lambda: server.counters("shop")["settings"]["MaxQueueSize"] == {
        "value": 77, "text": "77", "source": "frozen"}, "the centre's value")
    assert {"threads": 13, "cancelled": 7}.items() <= server.counters("frozen").items()
    wait_until(lambda: all(json.loads(get("/shop/figures").text).values()), "each hook's call")
    assert server.stop() == 0
    assert "frozen.example GET /shop/greet/you?times=2 200 shop GET /shop/greet/{name} <outer>\n" \
        in (server.folder / "access.log").read_text()


# ---- Names ----

def assert_kept(name, lines, applies=lambda line: True):
    lines = set(lines)
    if FREEZE:
        Path(FREEZE, name).write_text("".join(f"{line}\n" for line in sorted(lines)))
    promised = set(filter(applies, (RELEASE / name).read_text().splitlines()))
    assert promised and not promised - lines


def test_no_directive_or_option_is_gone_or_has_another_default(tmp_path):
    """A module whose library is missing is not built, but one that was removed must show."""
    absent = {path.stem[4:] for path in (SOURCE / "modules").rglob("mod_*.c")} - set(
        surface.MODULES)
    assert_kept("directives.txt", surface.directives(tmp_path),
                lambda line: line.split(":")[0] not in absent)


def test_no_flag_or_verb_is_gone():
    assert_kept("commands.txt", surface.commands())


def test_no_metric_or_field_is_gone_or_has_another_type(prepare):
    server = start_with_every_metric(
        prepare, pool("busy", MaxThreads=1, MaxQueueSize=0, LivenessAlarmHold=0)
        + at("/hold", "Executor busy") + "GracefulShutdownTimeout 0\n")
    server.allow_log("refused|whole number")
    server.hold(1)
    server.gate.wait(1)
    server.ask("reload")
    server.hold(1)
    server.gate.wait(2)
    assert server.request("/").status == 200 and server.request("/hold").status == 503
    Shelf(server.folder / "shelf").put("admin.MaxQueueSize=98\nabsent.MaxThreads=1")
    wait_until(lambda: server.status()["centres"]["shelf"]["skipped"])
    Shelf(server.folder / "shelf").put("admin.MaxQueueSize=many")
    wait_until(lambda: "refusal" in server.status()["centres"]["shelf"])
    wait_until(lambda: server.status()["alarms"]["open"])

    # Both lack the supervisor's half whenever that is slow to answer.
    def report():
        whole = json.loads(server.request("/server/status.json").text)
        return whole.get("draining") and "connections" in whole["draining"][0] and whole

    def figures():
        scraped = scrape(server)
        return scraped("eagerd_reloads_total") and scraped
    assert_kept("report.txt", surface.fields(wait_until(report)))
    assert_kept("metrics.txt", surface.metrics(wait_until(figures)))


# ---- The binary interface ----

def headers(folder):
    return "".join(path.read_text() for path in sorted(folder.glob("*.h")))


def functions(folder, marker="EG_API"):
    return set(re.findall(rf"(?m)^{marker}\b[^;(]*?(\w+)\(", headers(folder)))


def exports(file):
    """Without the marks that the linker puts in, and the copies of other libraries' variables."""
    names = re.findall(r"(?m) (\w+)$", output("nm", "--dynamic", "--defined-only", file))
    return set(names) - {"_IO_stdin_used", "__bss_start", "__data_start", "data_start", "_edata",
                         "_end", "_start", "_init", "_fini"}


@pytest.mark.skipif(SANITIZED, reason="a sanitizer exports names of its own")
def test_only_what_the_headers_declare_is_exported():
    api = functions(SOURCE / "include")
    assert "eg_route" in api
    api.add("__gmon_start__")  # which each shared object calls before its constructors
    assert exports(EAGERD) == api | {"exit"}  # which it takes over, to report a module's call
    assert exports(KIT) == api | functions(SOURCE / "include", "EG_TEST_API")
    for module in BUNDLED_MODULES.glob("mod_*.so"):
        assert exports(module) == {"eg_module_descriptor"}, module


def test_constants_keep_their_values_and_a_new_name_takes_a_new_minor(tmp_path):
    def constants(folder):
        names = re.findall(r"(?m)^    (EG_[A-Z_]+)(?: =|,)", headers(folder))
        (tmp_path / "show.c").write_text(
            "#include <eagerd_hooks.h>\nint main(void) {\n"
            + "".join(f'printf("{name} %d\\n", {name});\n'
                      for name in [*names, "EG_ABI_MAJOR", "EG_ABI_MINOR"]) + "}\n")
        output("cc", f"-I{folder}", "show.c", "-o", "show", cwd=tmp_path)
        return set(output(tmp_path / "show").splitlines()) | functions(folder)
    then, now = constants(RELEASE / "include"), constants(SOURCE / "include")
    assert {"EG_EINVAL -1001", "EG_FOLDER 8"} <= then
    assert then == now or then - now == {"EG_ABI_MINOR 0"}


def abi_changes(file, name, include=SOURCE / "include"):
    """What abidiff says of the file beside the release's record of it; "" if it has only grown."""
    record = file.with_suffix(".abi")
    output(program("abidw"), "--headers-dir", include, "--drop-private-types", "--no-show-locs",
           "--exported-interfaces-only", "--drop-undefined-syms", "--no-corpus-path",
           "--no-comp-dir-path", "--no-architecture", "--no-elf-needed", "--short-locs",
           "--type-id-style", "hash", "--out-file", record, file)
    assert "eg_request" in record.read_text(), f"{file} needs debug information"
    if FREEZE and include == SOURCE / "include":
        shutil.copy(record, Path(FREEZE, name))
    result = run(program("abidiff"), "--no-added-syms", "--no-unreferenced-symbols",
                 RELEASE / name, record)
    return result.stdout + result.stderr + "failed" if result.returncode else ""


def describe_a_module(folder, include):
    """A module's descriptor leads to the structs that no function takes."""
    return abi_changes(compile_module(
        folder / "mod_x.so", "#include <eagerd_hooks.h>\nEG_MODULE(x);", "-include",
        include / "eagerd.h", "-include", include / "eagerd_hooks.h"), "module.abi", include)


@pytest.mark.extra
@pytest.mark.skipif(SANITIZED, reason="a sanitizer exports names of its own")
def test_the_abi_is_that_of_the_release(tmp_path):
    assert abi_changes(Path(shutil.copy(EAGERD, tmp_path)), "eagerd.abi") == ""
    assert abi_changes(Path(shutil.copy(KIT, tmp_path)), "kit.abi") == ""
    assert describe_a_module(tmp_path, SOURCE / "include") == ""


@pytest.mark.extra
@pytest.mark.parametrize("old, new", [
    ("long long time_ms;", "int time_ms;"), ("    int per_minute;", "    int per_minute, more;"),
    ("const char *address; /*", "const char *first, *address; /*"),
    ("(*end)(void *coder)", "(*end)(void *coder, int why)")])
def test_a_changed_struct_is_noticed(tmp_path, old, new):
    include = shutil.copytree(RELEASE / "include", tmp_path / "include")
    text = (include / "eagerd_hooks.h").read_text()
    assert old in text
    (include / "eagerd_hooks.h").write_text(text.replace(old, new))
    assert "eg_module_descriptor" in describe_a_module(tmp_path, include)
