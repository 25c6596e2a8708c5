"""eagerctl, eagerd -k and -X, the control socket, users and logs."""
import json
import os
import pwd
import re
import signal
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from client import PATIENCE, Client
from deploys import FAULTY, allow_crashes, line_of, put_faulty, put_probe, refused, snapshots
from faults import PRELOADS, built
from harness import EAGERCTL, EAGERD, api_at, free_port, is_alive, pool, run, wait_until

as_root = pytest.mark.skipif(os.geteuid() != 0, reason="only root can change its user")


def test_the_status(serve):
    server = serve(pool("db", MaxThreads=2, MaxQueueSize=1)
                   + "<Location /hold>\nExecutor db\n</Location>")
    server.hold(4)
    server.wait_for("db", submitted=4, active=2, queued=1, rejected=1, threads=2, largest=2)
    status = server.status()
    assert (status["generation"], status["pid"]) == (1, server.pid)
    assert status["connections"]["open"] == 4
    assert list(status["executors"]) == ["default", "admin", "db"]
    settings = status["executors"]["db"]["settings"]
    assert settings["MaxThreads"] == {"value": 2, "text": "2", "source": "file"}
    assert settings["MaxIdleTime"] == {"value": 60000, "text": "1m", "source": "default"}
    assert re.search(r"^db +2/2 +2 +2 +1 +0 +0 +1 ", server.ask("status"), re.MULTILINE)


def test_requests_shows_every_generation_and_keeps_text_as_text(server):
    assert server.ask("requests") == "no handler is running\n"
    server.connect().send(b"GET /hold?tag=old&\xc2\x9b\xff HTTP/1.1\r\nHost: a\r\n\r\n")
    server.gate.wait()
    server.ask("reload")
    server.connect().start("/hold/other", "POST")
    server.gate.wait(2)
    old, new = json.loads(server.ask("requests", "--json"))["requests"]
    assert (old["generation"], new["generation"], new["route"]) == (1, 2, "/hold/other")
    assert old["running_ms"] >= new["running_ms"]
    assert Path(f"/proc/{new['pid']}/task/{new['tid']}/comm").read_text() == new["thread"] + "\n"
    assert r"GET /hold?tag=old&\xc2\x9b\xff" in server.ask("requests")


def test_eagerctl_finds_the_server_in_a_broken_file(prepare):
    folder = "r" * 120  # more than a socket's address can hold
    config = f"<IfDefine X>\nRuntimeDir {folder}\n</IfDefine>\n"
    server = prepare(config).start("-D", "X")
    server.config.write_text('Typo "\n<Location /never-closed>\nInclude absent\n' + config)
    assert "is serving" in server.ask("-D", "X", "status")
    assert run(EAGERCTL, "status", "-r", server.folder / folder).returncode == 0
    assert "no server is running" in refused(server, "status")


@pytest.mark.parametrize("arguments, message", [
    ([], "Usage:"), (["relaod"], 'did you mean "reload"?'), (["status", "x"], "unexpected"),
    (["reload", "--now"], "only stop"), (["--nonsense", "status"], "Usage:"),
    (["set", "default"], "and a Name=Value"), (["top", "--json"], "top has no --json"),
    (["start"], "a server is started by: eagerd -k start")])
def test_wrong_usage_of_eagerctl(arguments, message):
    result = run(EAGERCTL, *arguments)
    assert result.returncode == 2 and message in result.stderr


def control_socket(server):
    client = socket.socket(socket.AF_UNIX)
    client.settimeout(PATIENCE)
    folder = os.open(server.folder / "run", os.O_PATH)
    client.connect(f"/proc/self/fd/{folder}/control.sock")
    os.close(folder)
    server.clients.append(client)
    return client


def test_clients_that_stall_on_the_control_socket_block_nobody(serve):
    server = serve(preexec_fn=lambda: os.umask(0))
    assert stat.S_IMODE((server.folder / "run/control.sock").stat().st_mode) == 0o600
    for count in range(300):
        control_socket(server).send([b"", b'{"type":', b'{"type":"status"}\n'][count % 3])
    assert "generation 2 " in server.ask("reload")


@pytest.mark.parametrize("line", [b"reload\n", b"[]\n", b'{"type":7}\n', b"x" * 70000], ids=len)
def test_nonsense_on_the_control_socket_gets_an_error(server, line):
    client = control_socket(server)
    client.sendall(line)
    assert json.loads(client.recv(4096))["type"] == "error"


def test_stop_waits_for_the_drain_and_says_so(server):
    [client] = server.hold(1)
    server.gate.wait()
    with server.begin("stop") as stop:
        assert "waiting for generation 1 " in stop.stdout.readline()
        assert "/hold" in server.ask("requests")
        assert "the server is stopping" in refused(server, "reload")
        server.gate.release()
        with client:
            assert client.response().status == 200
        assert stop.stdout.read().endswith("stopped\n")
    assert (stop.returncode, server.process.poll()) == (0, 0)
    assert [path.name for path in (server.folder / "run").iterdir()] == ["eagerd.layout"]


def test_a_signal_to_the_whole_group_stops_once(serve):
    server = serve(start_new_session=True)
    [client] = server.hold(1)
    server.gate.wait()
    os.killpg(server.process.pid, signal.SIGINT)
    server.expect_log("stopping on SIGINT")
    server.gate.release()
    with client:
        assert client.response().status == 200
    assert server.process.wait(PATIENCE) == 0


def test_signals_that_its_starter_had_blocked_still_reach_the_server(serve):
    server = serve(preexec_fn=lambda: signal.pthread_sigmask(
        signal.SIG_BLOCK, [signal.SIGCHLD, signal.SIGHUP, signal.SIGTERM]))
    server.process.send_signal(signal.SIGHUP)
    server.expect_log("generation 2 .* is serving")
    server.settle()
    assert server.stop() == 0


@pytest.mark.parametrize("arguments", [["requests"], ["status", "--json"]])
def test_eagerctl_says_when_its_output_is_lost(server, arguments):
    with open("/dev/full", "w") as full:
        result = subprocess.run([EAGERCTL, "-f", server.config, *arguments], stdout=full,
                                stderr=subprocess.PIPE, text=True, timeout=PATIENCE)
    assert (result.returncode, result.stderr) == (
        1, "eagerctl: cannot write the result: No space left on device\n")


@pytest.fixture
def detached(prepare):
    """A server to be started with -k start, and a way to give it -k verbs."""
    server = prepare()
    environment = {**os.environ, "PROBE_GATE": server.gate.name}
    yield server, lambda verb: run(EAGERD, "-f", server.config, "-k", verb, env=environment)
    run(EAGERD, "-f", server.config, "-k", "stop")


@pytest.mark.parametrize("verb", ["graceful-stop", "stop"])
def test_the_verbs_of_k(detached, verb):
    server, k = detached
    assert k("start").returncode == 0
    pid = int((server.folder / "run/eagerd.pid").read_text())
    assert os.getsid(pid) == pid
    assert "already running" in k("start").stderr
    assert k("graceful").stdout.startswith("generation 2 ")
    assert k("restart").stdout.startswith("generation 3 ")
    client = server.connect().start("/sleep?ms=" + ("100000" if verb == "stop" else "500"))
    server.wait_for(active=1)
    assert (k(verb).returncode, is_alive(pid)) == (0, False)
    assert client.rest().endswith(b"slept") == (verb == "graceful-stop")
    server.allow_log("cut after running")
    assert (k(verb).returncode, k("bounce").returncode) == (1, 2)


def test_a_detached_start_reports_its_failure_or_where_errors_go(detached):
    server, k = detached
    listen = f"Listen 127.0.0.1:{server.port}\n"
    server.config.write_text(listen + api_at("/broken"))
    result = k("start")
    assert result.returncode == 1 and 'the init of module "api"' in result.stderr
    server.config.write_text(listen)
    assert f"errors go to {server.folder}/run/error.log" in k("start").stderr
    wait_until(lambda: "is serving on" in (server.folder / "run/error.log").read_text())


def test_a_detached_server_that_loses_its_error_log_still_has_one(detached):
    server, k = detached
    assert k("start").stderr == ""
    server.config.write_text(f"Listen 127.0.0.1:{server.port}\n")
    assert k("graceful").returncode == 0
    wait_until(lambda: "generation 2 " in (server.folder / "run/error.log").read_text())


@pytest.mark.parametrize("is_old_kernel", [False, pytest.param(True, marks=PRELOADS)])
def test_a_generation_inherits_no_stray_descriptor(prepare, tmp_path, is_old_kernel):
    env = {"LD_PRELOAD": str(built("before_5_11", "int close_range() { return -1; }"))
           } if is_old_kernel else {}
    with open(tmp_path / "secret", "w") as secret:
        os.dup2(secret.fileno(), 900)
        server = prepare().start(pass_fds=[900], env=env)
        os.close(900)
    assert str(tmp_path / "secret") not in server.descriptors()


def test_if_the_supervisor_is_killed_its_generations_drain_and_a_new_one_starts(deploy):
    server = deploy()
    [client] = server.hold(1)
    server.gate.wait()
    server.ask("reload")
    put_faulty(server, "init", "hang")
    with server.begin("reload") as reload:
        assert "waiting for" in reload.stdout.readline()
        orphans = server.children()
        server.process.kill()
    server.process.wait()
    put_faulty(server)
    put_probe(server, "v2")
    server.start()
    assert (server.request("/build").text, len(snapshots(server))) == ("v2", 1)
    server.gate.release()
    with client:
        assert client.response().text == "v1"
    assert len(orphans) == 4
    wait_until(lambda: not any(map(is_alive, orphans)))


def test_x_is_one_process(prepare):
    server = prepare(api_at("/api")).start("-X")
    assert (server.children(), server.request("/").status) == ([], 200)
    assert "it runs with -X" in refused(server, "reload")
    server.process.send_signal(signal.SIGHUP)
    server.expect_log("cannot reload")
    server.ask("stop")
    assert server.process.poll() == 0 and "life: stop" in server.log()


@pytest.mark.parametrize("verb", ["reload", "renew"])
def test_a_new_generation_comes_with_logs_that_are_opened_anew(serve, verb):
    server = serve("CustomLog access.log %U")
    for name in ("access.log", "error.log"):
        (server.folder / name).rename(server.folder / f"{name}.1")
    server.ask(verb)
    server.request("/after")
    server.expect_log("generation 2 ")
    wait_until(lambda: (server.folder / "access.log").read_text() == "/after\n")
    server.settle()
    for pid in (server.process.pid, *server.children()):
        wait_until(lambda: not [path for path in server.descriptors(pid) if path.endswith(".1")])


@pytest.mark.extra
def test_logrotate_loses_no_line(serve):
    server = serve("CustomLog access.log %U")
    rules = server.folder / "rules"
    rules.write_text(f"{server.folder}/access.log {{\nrotate 9\npostrotate\n"
                     f"{EAGERCTL} -f {server.config} reopen\nendscript\n}}\n")
    client = server.connect()
    for count in range(3):
        client.request(f"/{count}")
        rotated = run("/usr/sbin/logrotate", "-f", "-s", server.folder / "state", rules)
        assert rotated.returncode == 0, rotated
    server.stop()
    assert [(server.folder / f"access.log.{age}").read_text() for age in (3, 2, 1)] == [
        "/0\n", "/1\n", "/2\n"]


@as_root
def test_a_generation_drops_root_before_it_loads_a_module(deploy):
    port, nobody = free_port([80, *range(900, 1000)]), pwd.getpwnam("nobody")
    server = deploy(f"Listen 127.0.0.1:{port}\nUser nobody")
    allow_crashes(server)
    (server.folder / "mod_probe.so").chmod(0o600)
    server.ask("reload")
    with Client(port) as client:
        assert client.request("/faulty/segv").status == 500
        assert client.request("/").status == 200
    server.expect_log(f"write_nowhere at {line_of('segv')}")
    process = Path(f"/proc/{server.status()['pid']}")
    ids = dict(re.findall(r"^(Uid|Gid|Groups):(.*)", (process / "status").read_text(), re.M))
    assert ids["Uid"].split() == [str(nobody.pw_uid)] * 4
    assert set(ids["Gid"].split() + ids["Groups"].split()) == {str(nobody.pw_gid)}
    assert (process / "environ").stat().st_uid == nobody.pw_uid, "it can dump core"


@as_root
def test_only_root_can_change_the_user(prepare):
    server = prepare("User nobody\n" + FAULTY, probe=False)
    put_faulty(server)
    assert "User and Group need eagerd to start as root" in server.refusal(
        prefix=["setpriv", "--bounding-set=-setuid,-setgid"])
