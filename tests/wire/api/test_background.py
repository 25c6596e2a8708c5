"""Jobs: their tasks' admission, ids, drain and reports, and jobs that repeat."""
import json
import re
import signal

import pytest

from client import PATIENCE
from deploys import allow_crashes
from harness import SOURCE, TEST_MODULES, compile_module, pool, wait_until

AWAY = "the task was turned away"


def tasks(*lines, **settings):
    """Config for the tasks module at /tasks, with its job on the executor "work"."""
    return (f'LoadModule tasks "{TEST_MODULES}/mod_tasks.so"\n' + pool("work", **settings)
            + "\n".join(["<Location /tasks>", "SetHandler tasks", "JobExecutor work", *lines,
                         "</Location>\n"]))


def submit(server, *works, **options):
    return [server.request(f"/tasks/submit/{work}", **options).status for work in works]


def story(server):
    """What the module has logged, without ids and threads."""
    return re.findall(r"\] (run \S+|done [^,]+|fini)", server.log())


def test_a_task_outlasts_its_request_and_has_its_id(serve):
    server = serve(tasks())
    assert submit(server, "hold+second", headers={"X-Request-Id": "order-7"}) == [202]
    server.gate.wait()
    assert server.counters("work")["routes"]["task chore at /tasks"]["active"] == 1
    server.gate.release()
    for work in (r"hold\+second", "second"):
        server.expect_log(rf"\[tasks:notice\] .* \[id order-7\] \[task chore at /tasks\] run {work}"
                          " as order-7")
        server.expect_log(rf"\[id order-7\] .* done {work}: no error, on work-\d")
    server.wait_for("work", submitted=2, completed=2)


def test_the_manuals_example(prepare):
    page = (SOURCE / "docs/writing-modules/background.md").read_text()
    source, config = (re.search(rf"```{kind}\n(.*?)```", page, re.S)[1] for kind in ("c", "apache"))
    server = prepare(config)
    compile_module(server.folder / "mod_club.so", source, "-Wall", "-Werror")
    response = server.start().request("/club/ada@example.org", "POST", b"")
    assert response.status == 202
    server.expect_log(rf"\[id {response.headers['x-request-id']}\] "
                      r"\[task greet at /club\] mailing ada")
    server.expect_log(r"\[task purge at /club\] purging")


def test_a_result_goes_to_done_or_else_to_the_log(serve):
    server = serve(tasks())
    submit(server, "fail")
    server.expect_log("done fail: 7")
    server.request("/tasks/bare")
    server.expect_log(r"\[tasks:error\] .* \[task bare at /tasks\] the task returned 7")
    assert server.log().count("the task returned") == 1
    assert "task bare at /tasks" in server.counters("default")["routes"]


@pytest.mark.parametrize("policy", [{}, {"RejectPolicy": "discard"}, {"OfferTimeout": "1h"},
                                    {"RejectPolicy": "caller-runs"}])
def test_the_submitter_learns_of_a_refusal_at_once(serve, policy):
    server = serve(tasks(MaxThreads=1, MaxQueueSize=1, **policy))
    assert submit(server, "hold", "second", "third") == [202, 202, 503]
    server.expect_log(f"done third: {AWAY}, on default-")
    server.wait_for("work", active=1, queued=1, rejected=1, offering=0)
    server.gate.release(1)
    server.stop()
    assert sorted(story(server)) == ["done hold: no error", "done second: no error",
                                     f"done third: {AWAY}", "fini", "run hold", "run second"]


@pytest.mark.parametrize("settings, counter", [({"QueueTimeout": "1ms"}, "expired"),
                                               ({"RejectPolicy": "discard-oldest"}, "rejected")])
def test_a_task_that_is_dropped_later_still_has_its_done(serve, settings, counter):
    server = serve(tasks(MaxThreads=1, MaxQueueSize=1))
    assert submit(server, "hold", "second") == [202, 202]
    server.gate.wait()
    server.ask("set", "work", *(f"{name}={value}" for name, value in settings.items()))
    if counter == "rejected":
        assert submit(server, "third") == [202]
    server.expect_log(f"done second: {AWAY}, on dropped-1")
    assert server.counters("work")[counter] == 1 and "run second" not in story(server)


def test_the_done_of_a_task_that_a_request_displaces_is_not_on_a_loop(serve):
    server = serve(tasks(MaxThreads=1, MaxQueueSize=2)
                   + "<Location /build>\nExecutor work\n</Location>")
    assert submit(server, "hold", "second", "third") == [202] * 3
    client = server.connect().start("/build")
    server.expect_log(f"done third: {AWAY}, on dropped-1")
    server.gate.release(1)
    assert client.response().status == 200


def test_dropped_tasks_cannot_pile_up_behind_a_slow_done(serve):
    server = serve(tasks(MaxThreads=1, MaxQueueSize=1, RejectPolicy="discard-oldest"))
    submit(server, "hold", "late-hold")
    assert server.request("/tasks/flood").text == "10000"
    server.expect_log("task chore at /tasks is refused, since 10000 dropped tasks wait")
    server.gate.release(2)
    wait_until(lambda: submit(server, "again") == [202])


def test_tasks_keep_thread_state_until_before_fini(serve):
    server = serve(tasks(MaxThreads=1))
    submit(server, "connection", "connection")
    server.stop()
    assert re.findall(r"\w+ connection \d|fini$", server.log(), re.M) == [
        "using connection 1", "using connection 1", "closing connection 1", "fini"]


def test_run_timeout_asks_a_task_to_give_up(serve):
    server = serve(tasks(RunTimeout="50ms"))
    submit(server, "until-asked")
    server.expect_log(r"\[task chore at /tasks\] the task has passed RunTimeout")
    server.wait_for("work", completed=1, timed_out=1)


# ---- With a suspended request as the data ----

def test_a_task_finishes_a_request_and_so_does_its_drop(serve):
    server = serve(tasks(MaxThreads=1, MaxQueueSize=1))
    running = server.connect().start("/tasks/later/hold", headers={"X-Request-Id": "order-7"})
    server.gate.wait()
    waiting = server.connect().start("/tasks/later/second")
    server.wait_for("work", queued=1)
    server.wait_for("default", active=0)
    refused = server.request("/tasks/later/third")
    server.ask("set", "work", "QueueTimeout=1ms")
    assert [(each.status, each.text) for each in (refused, waiting.response())] == [
        (503, "dropped")] * 2
    server.ask("reload")
    server.gate.release()
    assert running.response().text == "order-7"
    assert running.request("/").status == waiting.request("/").status == 200


@pytest.mark.parametrize("how", ["timeout", "reset"])
def test_a_request_that_is_interrupted_lasts_until_its_task_is_done(serve, how):
    server = serve(tasks())
    client = server.connect().start("/tasks/later/hold" + ("?hasty" if how == "timeout" else ""))
    server.gate.wait()
    if how == "timeout":
        assert client.response().status == 504
    else:
        client.reset()
        wait_until(lambda: server.status()["connections"]["open"] == 0)
    server.gate.release()
    server.expect_log("done answering: the client has gone")
    wait_until(lambda: server.status()["suspended"] == 0)


def test_a_crash_in_a_task_answers_its_request_and_those_that_wait(serve):
    server = serve("CrashDrainTimeout 1h\n" + tasks(MaxThreads=1))
    allow_crashes(server)
    submit(server, "hold")
    clients = []
    for work in ("segv", "third"):
        clients.append(server.connect().start(f"/tasks/later/{work}"))
        server.wait_for("work", queued=len(clients))
    server.gate.release(1)
    assert [client.response().status for client in clients] == [500, 503]
    server.expect_log(r"eg_finish was given -\d+ \(the task has crashed\)")
    server.expect_log("respawned")
    server.settle()


# ---- Draining ----

@pytest.mark.parametrize("flags, how", [((), "stop"), ((), "reload"), (("-X",), "stop")])
def test_fini_waits_for_running_queued_and_follow_up_tasks(prepare, flags, how):
    server = prepare(tasks(MaxThreads=1)
                     + "<Location /other>\nSetHandler tasks\n</Location>").start(*flags)
    submit(server, "hold+third", "second")
    server.request("/other/feed")
    server.gate.wait()
    if how == "stop":
        server.process.send_signal(signal.SIGTERM)
    else:
        server.ask("reload")
    server.expect_log(f"done fed: {AWAY}")  # so the drain has nothing but tasks to wait for
    assert flags or "task chore at /tasks" in server.ask("requests")
    server.gate.release()
    wait_until(lambda: story(server).count("fini") == 2)
    assert [line for line in story(server) if "fed" not in line] == [
        "run hold+third", "done hold+third: no error", "run second", "done second: no error",
        "run third", "done third: no error", "fini", "fini"]
    assert how == "reload" or server.process.wait(PATIENCE) == 0


def test_a_handler_can_submit_while_its_generation_drains(serve):
    server = serve(tasks())
    client = server.connect().start("/tasks/submit-late/late")
    server.gate.wait()
    server.ask("reload")
    server.gate.release()
    assert client.response().status == 202
    server.expect_log("fini")
    assert story(server) == ["run late", "done late: no error", "fini"]


def test_a_modules_own_thread_can_submit_and_cannot_prolong_a_drain(serve):
    server = serve("GracefulShutdownTimeout 1h\n" + tasks())
    submit(server, "hold")
    server.request("/tasks/feed")
    wait_until(lambda: len(set(re.findall(r"run fed as (\w+-t\d+)", server.log()))) > 1)
    server.ask("reload")
    server.expect_log(f"done fed: {AWAY}")
    server.gate.release(1)
    server.settle()
    assert story(server)[-1] == "fini"


def test_a_task_is_asked_to_give_up_before_the_deadline(serve):
    server = serve("GracefulShutdownTimeout 4s\n" + tasks())
    submit(server, "until-asked+more")
    assert server.stop() == 0
    assert [line.split(":")[0] for line in story(server)] == [
        "run until-asked+more", "done more", "done until-asked+more", "fini"]


def test_what_is_cut_is_logged_and_fini_is_left_out(serve):
    server = serve("GracefulShutdownTimeout 200ms\n" + tasks(MaxThreads=1))
    submit(server, "hold", "second", headers={"X-Request-Id": "order-7"})
    server.gate.wait()
    assert server.stop() == 0
    for state in ("running", "waiting"):
        server.expect_log(rf"\[id order-7\] \[task chore at /tasks\] cut after {state} for \d+ ms")
    assert story(server) == ["run hold", f"done second: {AWAY}"]


def test_the_process_waits_for_the_done_of_a_task_that_is_cut(serve):
    server = serve("GracefulShutdownTimeout 200ms\n" + tasks(MaxThreads=1))
    server.allow_log("cut after")
    submit(server, "hold", "late-nap", "third")
    server.gate.wait()
    assert server.stop() == 0
    assert story(server) == ["run hold", f"done late-nap: {AWAY}", f"done third: {AWAY}"]


def test_a_done_that_hangs_does_not_keep_the_process(prepare):
    server = prepare("GracefulShutdownTimeout 200ms\n" + tasks(MaxThreads=1)).start("-X")
    server.allow_log("cut after")
    submit(server, "hold", "late-hold", "third")
    assert server.stop() == 0
    server.expect_log("task chore at /tasks: dropped tasks that get no done: 2")


def test_a_job_and_its_state_last_until_stop(serve):
    server = serve(tasks("WorkInStop late-state"), env={"MALLOC_PERTURB_": "85"})
    assert server.stop() == 0
    assert story(server) == ["fini", f"done late-state: {AWAY}"]
    assert "the state has tick" in server.log()


def test_every_task_has_one_done_through_overload_and_reloads(serve):
    server = serve(tasks(MaxThreads=1, MaxQueueSize=2, RejectPolicy="discard-oldest",
                         QueueTimeout="1ms"))
    clients, sent = [server.connect() for _ in range(8)], []
    for round in range(5):
        for number, client in enumerate(clients * 20):
            sent.append(f"n{round}-{number}")
            client.start(f"/tasks/submit/{sent[-1]}")
        server.ask("reload")
        for client in clients * 20:
            assert client.response().status in (202, 503)
        server.status()
    server.stop()
    assert sorted(re.findall(r"done (\S+):", server.log())) == sorted(sent)


# ---- Reports ----

def test_requests_stacks_and_stuck_reports_name_a_task(serve):
    server = serve(tasks())
    submit(server, "hold", headers={"X-Request-Id": "order-7"})
    server.hold(1)
    server.gate.wait(2)
    assert re.search(r" work-\d+ .* order-7 +- +task chore at /tasks +-\n", server.ask("requests"))
    running = json.loads(server.ask("requests", "--json"))["requests"]
    assert [(each["kind"], each["route"], each["module"], each["executor"])
            for each in running] == [
        ("request", "/hold", "probe", "default"), ("task", "task chore at /tasks", "tasks", "work")]
    assert re.search(r"1 thread in task chore at /tasks \(module tasks\)\n.*, id order-7\n"
                     r"(    .*\n)*.* wait_at_gate at mod_tasks.c", server.ask("stacks"))
    server.ask("set", "work", "StuckThreshold=1ms")
    server.expect_log(r'\[task chore at /tasks\] 1 task of module "tasks" stuck .* '
                      r"\[id order-7 thread work-\d+\]\n(.*\n)*.* wait_at_gate at mod_tasks.c")
    server.gate.release()
    server.expect_log("the stuck task has ended")


@pytest.mark.parametrize("work, outcome", [("segv", "the task has crashed"),
                                           ("late-segv", "no error")])
def test_a_crash_in_a_task_lets_the_rest_finish(serve, work, outcome):
    server = serve("CrashDrainTimeout 1h\n" + tasks(MaxThreads=1))
    allow_crashes(server)
    submit(server, "hold", work, "third", headers={"X-Request-Id": "order-7"})
    server.gate.wait()
    [client] = server.hold(1)
    server.gate.wait(2)
    server.gate.release(1)
    server.expect_log(r'\[id order-7\] \[task chore at /tasks\] module "tasks" crashed with SIGSEGV'
                      r"(.*\n)+.* at mod_tasks.c:\d+")
    server.expect_log("respawned")
    server.gate.release()
    assert client.response().status == 200
    server.settle()
    assert sorted(story(server)) == sorted([
        "run hold", "done hold: no error", f"run {work}", f"done {work}: {outcome}",
        f"done third: {AWAY}"])


# ---- Declaring ----

def test_an_unknown_executor_fails_the_start(prepare):
    log = prepare(tasks("JobExecutor wrok")).refusal()
    assert re.search(r'eagerd.conf:\d+: module "tasks" at /tasks has a bad job "chore": no '
                     r'<Executor> section has the name "wrok"; did you mean "work"\?', log)


@pytest.mark.parametrize("calls, complaint", [
    ('eg_add_job(m, "a b", 0, run, 0)', "a name is 1 to 64 letters"),
    ('eg_add_job(m, "a", 0, 0, 0)', "its run is NULL"),
    ('eg_add_job(m, "a", 0, run, 0); eg_add_job(m, "a", 0, run, 0)', "it is declared twice"),
    ('eg_repeat(eg_add_job(m, "a", 0, run, 0), 0)', "a period is from 1 ms to a year")])
def test_a_bad_job_fails_the_start_whatever_init_returns(prepare, calls, complaint):
    server = prepare("LoadModule bad bad.so\n<Location /bad>\nSetHandler bad\n</Location>")
    compile_module(server.folder / "bad.so", "int run(void *data) { return !data; }\n"
                   f"static int init(eg_mount *m) {{ {calls}; return 0; }}\n"
                   "EG_MODULE(bad, .init = init);")
    assert complaint in server.refusal()


def test_init_cannot_submit(serve):
    server = serve(tasks("WorkInInit early"))
    assert server.stop() == 0  # "is serving" is another process's line, and may come first
    assert story(server) == ["done early: not allowed at this point", "fini"]


# ---- Repeating ----

def runs(server):
    """The pid of each periodic run so far."""
    return [int(pid) for pid in re.findall(r"\[pid (\d+):.* run (?:tick|hold|segv)", server.log())]


@pytest.mark.parametrize("flags", [(), ("-X",)])
def test_a_job_repeats_with_a_new_id_each_time(prepare, flags):
    server = prepare(tasks("Period 10ms")).start(*flags)
    wait_until(lambda: len(set(re.findall(r"run tick as (\S+)", server.log()))) >= 5)


def test_reloads_and_crashes_add_no_run(serve):
    server = serve(tasks("Period 1h"))
    allow_crashes(server)
    server.wait_for("work", completed=1)
    for verb in ("reload", "reopen", "reload"):
        server.ask(verb)
        assert server.counters("work")["submitted"] == 0
    server.connect().start("/tasks/submit/late-segv")
    server.expect_log("respawned")
    server.settle()
    assert (server.counters("work")["submitted"], len(runs(server))) == (0, 1)
    server.configure(tasks("Period 10ms"))
    server.ask("reload")
    wait_until(lambda: len(runs(server)) > 1)


def test_another_modules_job_of_the_same_name_adds_no_run(serve):
    server = serve(tasks("Period 1h"))
    server.wait_for("work", completed=1)
    compile_module(server.folder / "twin.so", "static int run(void *data) { return !data; }\n"
                   'static int init(eg_mount *m) { return !eg_add_job(m, "chore", 0, run, 0); }\n'
                   "EG_MODULE(twin, .init = init, .filter = eg_next);")
    server.configure("LoadModule twin twin.so\n" + tasks("Period 1h", "Filter twin"))
    server.ask("reload")
    assert server.counters("work")["submitted"] == 0


def test_reloads_faster_than_the_period_do_not_starve_a_job(serve):
    server = serve(tasks("Period 700ms"))
    wait_until(lambda: server.ask("reload") and len(runs(server)) >= 3)


def test_runs_never_overlap_even_across_generations(serve):
    server = serve(tasks("Period 1ms", "PeriodicWork hold")
                   + "<Location /other>\nSetHandler tasks\nPeriod 1ms\n</Location>")

    def many_periods_pass():
        before = server.counters()["completed"]
        wait_until(lambda: server.counters()["completed"] > before + 20)

    server.gate.wait()
    many_periods_pass()
    assert server.counters("work")["submitted"] == 1
    server.ask("reload")
    many_periods_pass()
    assert (server.counters("work")["submitted"], server.gate.count()) == (0, 1)
    server.gate.release(1)
    server.gate.wait()
    server.settle()
    server.expect_log(rf"\[pid {server.pid}:.* run hold")
    assert server.log().count("run hold") == 2


def test_a_waiting_run_moves_to_the_new_generation(serve):
    server = serve(tasks("Period 1ms", MaxThreads=1))
    submit(server, "hold")
    server.gate.wait()
    server.expect_log("run hold")  # and so every run before it
    server.wait_for("work", queued=1)
    server.ask("reload")
    wait_until(lambda: server.counters("work")["completed"] > 0)
    old = server.children()[0]
    before = runs(server).count(old)
    server.gate.release()
    server.settle()
    assert runs(server).count(old) == before


def test_a_run_that_was_refused_is_tried_again_before_its_period_is_up(serve):
    server = serve(tasks("Period 1h", "PeriodicWork hold", MaxThreads=1, MaxQueueSize=0)
                   + "<Location /then>\nSetHandler tasks\nJobExecutor work\nPeriod 1h\n</Location>")
    server.expect_log(rf"at /then\] done periodic: {AWAY}, on dropped-1")
    server.gate.release(1)
    server.expect_log(r"at /then\] run tick")


def test_a_job_that_crashes_does_so_once_a_period(serve):
    server = serve(tasks("Period 1h", "PeriodicWork segv"))
    allow_crashes(server)
    server.expect_log("respawned")
    server.settle()
    status = server.status()
    assert (status["crashes"], status["executors"]["work"]["submitted"]) == (1, 0)
