"""eagerd_hooks.h: task wrappers, and pools of a module's own."""
import functools
import os
import re
import signal
import tempfile
from pathlib import Path

import pytest

from deploys import BUILDS, allow_crashes, refused
from harness import BUNDLED_MODULES, EVERY_PROTOCOL, ONCE, compile_module, pool
from test_background import AWAY, submit, tasks

pytestmark = EVERY_PROTOCOL


@functools.cache
def module(name, source):
    """Config that loads a module with that source, which has a `start`."""
    path = Path(tempfile.mkdtemp(dir=BUILDS.name)) / f"mod_{name}.so"
    compile_module(path, "#include <eagerd_hooks.h>\n#include <stdlib.h>\n#include <string.h>\n"
                   f'#define NAME "{name}"\n{source}\nEG_MODULE({name}, .start = start);')
    return f'LoadModule {name} "{path}"\n'


# ---- Wrappers ----

WRAPPER = """
static void *capture(void) { return strdup(NAME); }
static void release(void *context) { eg_log(0, EG_LOG_NOTICE, "> free %s", (char *)context);
                                     free(context); }
static void around(eg_task *task, void *context) {
    const char *id = eg_request_id(NULL);
    if (!strcmp(id, "skip")) return;
    if (!strcmp(id, "abort-before")) abort();
    eg_log(0, EG_LOG_NOTICE, "> %s enters %s of %s with %s", NAME, eg_task_name(task), id,
           context ? (char *)context : "nothing");
    if (eg_task_run(task) != 0 || eg_task_run(task) != EG_ESTATE || !strcmp(id, "abort-after"))
        abort();
    eg_log(0, EG_LOG_NOTICE, "> %s leaves %s", NAME, eg_request_id(NULL));
}
static int start(eg_module *m) {
    return eg_set_wrapper(m, &(eg_wrapper){capture, around, release});
}
"""
LOGTAG = (f'LoadModule logtag "{BUNDLED_MODULES}/mod_logtag.so"\n'
          "<Location /orders>\nSetHandler logtag\n</Location>\n")


def with_id(name):
    return {"headers": {"X-Request-Id": name}}


def story(server):
    return re.findall(r"(?<=\] > ).*|(?<=\] )(?:run \S+|done [^,]+)", server.log())


def test_wrappers_nest_around_the_requests_of_their_executor_only(serve):
    server = serve(module("a", WRAPPER) + module("b", WRAPPER) + pool(TaskWrapper="b")
                   + pool(TaskWrapper="A") + "<Location /build>\nExecutor admin\n</Location>")
    assert server.request("/build").status == server.request("/", **with_id("x")).status == 200
    server.stop()
    assert story(server) == ["b enters GET / of x with nothing", "a enters GET / of x with nothing",
                             "a leaves x", "b leaves x"]


def test_each_wrapper_gets_what_it_captured(serve):
    server = serve(module("a", WRAPPER) + module("b", WRAPPER) + tasks(TaskWrapper="a b"))
    submit(server, "one", **with_id("x"))
    server.stop()
    assert story(server) == [
        "a enters task chore at /tasks of x with a", "b enters task chore at /tasks of x with b",
        "run one", "done one: no error", "b leaves x", "a leaves x", "free b", "free a"]


def test_a_context_is_released_when_its_task_never_runs(serve):
    server = serve(module("a", WRAPPER) + tasks(TaskWrapper="a", MaxThreads=1, MaxQueueSize=1))
    assert submit(server, "hold", "second", "third") == [202, 202, 503]
    server.gate.wait()
    server.ask("set", "work", "QueueTimeout=1ms")
    server.expect_log("done second.*\n.*free a")
    assert [line for line in story(server) if line.startswith(("done", "free"))] == [
        f"done third: {AWAY}", "free a", f"done second: {AWAY}", "free a"]


def test_a_wrapper_cannot_lose_a_request(serve):
    server = serve(module("a", WRAPPER) + pool(TaskWrapper="a"))
    assert server.request("/", **with_id("skip")).text == "Hello, World!"
    server.expect_log('the wrapper of module "a" did not call eg_task_run, so GET / has run')


@pytest.mark.parametrize("when", ["abort-before", "abort-after"])
def test_a_crash_in_a_wrapper_is_answered_and_blamed_on_its_module(serve, when):
    server = serve(module("a", WRAPPER) + pool(TaskWrapper="a"))
    allow_crashes(server)
    assert server.request("/", **with_id(when)).status == 500
    server.expect_log(rf'\[id {when}\] \[route GET /\] module "a" crashed with SIGABRT')
    server.expect_log("respawned")
    server.settle()


@ONCE
@pytest.mark.parametrize("names, complaint", [
    ("probe", 'module "probe" is not a task wrapper'),
    ("prob", 'TaskWrapper: no LoadModule has the name "prob"; did you mean "probe"?'),
    ("probe " * 8 + "\nTaskWrapper probe", 'executor "default" has more than 8 wrappers')])
def test_a_bad_task_wrapper_line_is_refused(prepare, names, complaint):
    assert re.search(r"eagerd.conf:\d+: " + re.escape(complaint),
                     prepare(pool(TaskWrapper=names)).refusal())


def test_wrappers_are_not_set_live(server):
    assert "TaskWrapper cannot be changed live" in refused(server, "set", "default",
                                                           "TaskWrapper=probe")


@pytest.mark.parametrize("config, tag", [(pool(TaskWrapper="logtag"), "order-7"),
                                         ("", "with nothing")])
def test_the_example_carries_the_id_into_a_task(serve, config, tag):
    server = serve(LOGTAG + config)
    assert server.request("/orders", "POST", b"", **with_id("order-7")).status == 202
    server.expect_log(f"library: ordering, tagged {tag}\n(.*\n)*.*library: shipping, tagged {tag}")


# ---- Pools ----

def crew(**settings):
    return (f'LoadModule crew "{BUNDLED_MODULES}/mod_crew.so"\n' + pool("crew", **settings)
            + "<Location /chores>\nSetHandler crew\n</Location>\n")


def settings_of(server, name="crew"):
    return {key: (setting["value"], setting["source"])
            for key, setting in server.counters(name)["settings"].items() if "Alarm" not in key}


def own_pool(fields, table="{0}"):
    """A module with one pool, which logs the first two values that it is given."""
    return module("own", f"""
        static const eg_pool_setting table[] = {{{table}, {{0}}}};
        void tune(void *data, const long long *values) {{
            eg_log(0, EG_LOG_NOTICE, "%s has %lld, %lld", (char *)data, values[0], values[1]);
        }}
        void read_stats(void *data, eg_pool_stats *stats) {{
            *stats = (eg_pool_stats){{.threads = 3, .active = -1, .completed = 5,
                                     .expired = !!data}};
        }}
        static int start(eg_module *m) {{ eg_add_pool(m, &(eg_pool){{{fields}}}); return 0; }}""")


TUNED = '.name = "own", .data = "it", .read = read_stats, .settings = table, .tune = tune'


def test_the_example_pool_is_reported_and_retuned(serve):
    server = serve(crew(MaxThreads=1, MaxQueueSize=2))
    server.request("/chores?ms=10000", "POST", b"")
    server.wait_for("crew", threads=1, active=1, module="crew")
    assert [server.request("/chores?ms=1", "POST", b"").status for _ in range(3)] == [202, 202, 503]
    server.wait_for("crew", submitted=4, queued=2, rejected=1)
    assert server.ask("set", "crew", "MaxThreads=8") == (
        'executor "crew": MaxThreads 1 (file) -> 8 (eagerctl)\n')
    server.wait_for("crew", queued=0, completed=2, threads=1)
    status = server.ask("status")
    assert re.search(r"^crew +1/8 +\d +1 +0 +0 +2 +1 ", status, re.M)
    assert ("settings of crew, a pool of module crew: MaxThreads 8 (eagerctl), "
            "MaxQueueSize 2 (file)\n") in status
    assert not server.threads("crew-")
    assert server.counters("crew").keys() == server.counters().keys() | {"module"}
    assert re.search(r"^crew +1/8 +1 +0 +0 +0 +- +- +-$", server.ask("top"), re.M)
    allow_crashes(server)
    os.kill(server.pid, signal.SIGKILL)
    server.expect_log("respawned")
    assert settings_of(server)["MaxThreads"] == (8, "eagerctl")


def test_the_example_pool_finishes_what_it_has_accepted(serve):
    server = serve(crew(MaxThreads=1))
    assert [server.request("/chores?ms=100", "POST", b"").status for _ in range(4)] == [202] * 4
    server.stop()
    assert "the crew has done 4 chores" in server.log()


def test_a_pools_live_settings_survive_reloads_and_crashes(serve):
    config = tasks() + own_pool(TUNED, '{"runtimeout", 500}, {"MaxThreads", 4, 0, 16}')
    server = serve(config + pool("own", RunTimeout="2s"))
    allow_crashes(server)
    assert settings_of(server, "own") == {"MaxThreads": (4, "default"),
                                          "RunTimeout": (2000, "file")}
    server.ask("set", "own", "MaxThreads=9", "RunTimeout=off")
    server.ask("set", "default", "MaxThreads=9")
    server.ask("reload")
    server.settle()
    server.connect().start("/tasks/submit/segv")
    server.expect_log("respawned")
    server.settle()
    server.configure(config + pool("own", RunTimeout="3s"))
    server.ask("reload")
    server.settle()
    assert settings_of(server, "own") == {"MaxThreads": (9, "eagerctl"),
                                          "RunTimeout": (3000, "file")}
    server.ask("reset", "own")
    server.stop()
    assert re.findall("it has (.*)", server.log()) == [
        "2000, 4", "0, 9", "0, 9", "0, 9", "3000, 9", "3000, 4"]


def test_without_a_supervisor_a_pool_gets_the_files_values(prepare):
    server = prepare(own_pool(TUNED, '{"runtimeout", 500}, {"MaxThreads", 4, 0, 16}')
                     + pool("own", MaxThreads=7) + "StatsLogInterval 10ms").start("-X")
    server.expect_log('it has 500, 7\n(.*\n)*.*executor "own": threads=3 active=0 ')


@pytest.mark.parametrize("name, value, complaint", [
    ("QueueTimeout", "1s", 'cannot honour QueueTimeout ({}): it is a pool of module "crew", '
                           "which takes only MaxThreads, MaxQueueSize"),
    ("MaxThreads", "65", 'cannot honour MaxThreads 65 ({}): it is a pool of module "crew", '
                         "which takes 1 to 64")])
def test_what_a_pool_cannot_honour_is_refused_whole(serve, name, value, complaint):
    server = serve(crew())
    assert complaint.format("eagerctl") in refused(server, "set", "crew", "MaxQueueSize=5",
                                                   f"{name}={value}")
    server.configure(crew(**{name: value}))
    assert re.search(r'eagerd.conf:\d+: executor "crew" ' + re.escape(complaint.format("file")),
                     refused(server, "reload"))
    assert settings_of(server) == {"MaxThreads": (2, "default"), "MaxQueueSize": (20, "default")}


def test_a_reload_that_makes_a_pool_of_an_executor_checks_its_live_settings(serve):
    server = serve(pool("crew"))
    server.ask("set", "crew", "Growth=lazy")
    server.configure(crew())
    assert re.search(r"cannot honour Growth \(eagerctl\).*\n.*eagerctl reset",
                     refused(server, "reload"))
    server.ask("reset", "crew")
    server.ask("reload")
    assert server.counters("crew")["module"] == "crew"
    server.ask("rollback")
    assert "module" not in server.counters("crew") and "Growth" in settings_of(server)


def test_a_pools_default_minimum_gives_way_to_a_lower_maximum(serve):
    server = serve(own_pool(TUNED, '{"MinSpareThreads", 4}, {"MaxThreads", 8}') + pool("own"))
    server.ask("set", "own", "MaxThreads=2")
    server.expect_log("it has 2, 2")
    assert "is above MaxThreads 2" in refused(server, "set", "own", "MinSpareThreads=3")


def test_a_pool_may_be_only_reported(serve):
    server = serve(own_pool('.name = "OWN", .data = "", .read = read_stats') + pool("own"))
    server.wait_for("own", threads=3, largest=3, active=0, expired=1, submitted=6)
    assert settings_of(server, "own") == {}
    assert re.search(r"^own +3 +3 +0 ", server.ask("status"), re.M)
    assert "which takes no settings" in refused(server, "set", "own", "MaxThreads=3")


@ONCE
@pytest.mark.parametrize("config, work", [
    ("<Location /build>\nExecutor crew\n</Location>", "requests"),
    (tasks("JobExecutor crew"), "task chore at /tasks"),
    (LOGTAG + pool("crew", TaskWrapper="logtag"), "a TaskWrapper")])
def test_no_work_can_be_sent_to_a_pool(prepare, config, work):
    assert re.search(r'eagerd.conf:\d+: executor "crew" is a pool of module "crew", so the server '
                     f"cannot run {work} there", prepare(crew() + config).refusal())


@ONCE
@pytest.mark.parametrize("fields, table, complaint", [
    ('.name = "absent", .read = read_stats', "{0}", 'no <Executor> section has the name "absent"'),
    ('.name = "admin", .read = read_stats', "{0}", "that executor is the server's own"),
    ('.name = "crew", .read = read_stats', "{0}", 'module "crew" has added one of that name'),
    ('.name = "own"', "{0}", "its read is NULL"),
    (TUNED, '{"Growth"}', 'its setting "Growth" is not a number or a duration'),
    (TUNED, '{"MaxThreads", 0}', 'its setting "MaxThreads" has a fallback outside its range')])
def test_a_bad_pool_fails_the_start_whatever_start_returns(prepare, fields, table, complaint):
    assert complaint in prepare(crew() + own_pool(fields, table) + pool("own")).refusal()
