"""A deploy that fails says why, and changes nothing."""
import contextlib
import os
import re
import signal
import socket

import pytest

from client import Client
from deploys import FAULTY, Traffic, line_of, put_faulty, refused, snapshots
from harness import compile_module, free_port, wait_until


def assert_nothing_changes(server, cause):
    """By eagerctl and by a bare signal, under traffic."""
    front, pid, kept = server.front_pid, server.pid, snapshots(server)
    with Traffic(server, 3):
        output = refused(server, "reload")
        assert re.search(cause, output, re.DOTALL), output
        assert output.endswith("has failed and changed nothing; generation 1 serves on\n")
        server.process.send_signal(signal.SIGHUP)
        wait_until(lambda: server.log().count("changed nothing") == 2)
    server.allow_log(r"\[core:error\]")
    assert re.search(cause, server.log().split("changed nothing")[1], re.DOTALL)
    status = server.status()
    assert (status["generation"], status["pid"], status["failed_reloads"]) == (1, pid, 2)
    assert (snapshots(server), server.children()) == (kept, [front, pid])


@pytest.mark.parametrize("config, cause", [
    ("MaxConection 5", r'eagerd.conf:\d+: unknown directive "MaxConection"; did you mean'),
    ("LoadModule x absent.so", r"eagerd.conf:\d+: cannot load .*/absent.so: No such file"),
    ("Include absent.conf", "cannot read .*absent.conf"),
    ("CustomLog eagerd.conf/log common", "cannot open the log"),
    ("User nobody-at-all", 'there is no user "nobody-at'),
])
def test_a_bad_config(deploy, config, cause):
    server = deploy()
    server.reconfigure(config)
    assert_nothing_changes(server, cause)


def test_a_missing_config(deploy):
    server = deploy()
    server.config.unlink()
    assert_nothing_changes(server, "cannot read .*eagerd.conf: No such file")


def test_a_busy_port_leaves_no_other_listener_behind(deploy):
    server, port = deploy(), free_port()
    with socket.create_server(("127.0.0.1", 0)) as rival:
        server.reconfigure(f"Listen 127.0.0.1:{port}\nListen 127.0.0.1:{rival.getsockname()[1]}")
        assert_nothing_changes(server, "cannot listen on .*: Address already in use")
    with pytest.raises(ConnectionRefusedError):
        Client(port)


def test_a_narrower_listener_takes_nothing_while_its_generation_hangs(deploy):
    port = free_port()
    server = deploy(f"Listen {port}")
    server.reconfigure(f"Listen 127.0.0.1:{port}")
    put_faulty(server, "init", "hang")
    with server.begin("reload") as reload, contextlib.ExitStack() as stack:
        stack.callback(server.stop)
        assert "waiting for the init" in reload.stdout.readline()
        assert stack.enter_context(Client(port)).request("/").status == 200


def test_a_thread_that_crashes_as_its_generation_becomes_ready_costs_no_request(deploy):
    server = deploy()
    server.allow_log(r"\[core:(error|crit)\]")
    with Traffic(server, 8):
        for _ in range(15):
            put_faulty(server, "init", "thread")
            server.control("reload")
            put_faulty(server)
            server.ask("reload")


def test_runtime_dir_is_fixed_until_a_stop(deploy):
    server = deploy()
    server.reconfigure("RuntimeDir elsewhere")
    assert "no server is running on RuntimeDir" in refused(server, "reload")
    assert "RuntimeDir cannot change" in refused(server, "-r", server.folder / "run", "reload")
    assert not (server.folder / "elsewhere").exists()


@pytest.mark.parametrize("damage, cause", [
    (lambda path: path.write_bytes(path.read_bytes()[:6000]), "the file is truncated"),
    (lambda path: path.write_text("text"), "it is not an ELF shared object"),
    (lambda path: compile_module(path, "int lost(eg_mount *); EG_MODULE(faulty, .init = lost);"),
     "undefined symbol: lost"),
])
def test_a_bad_file(deploy, damage, cause):
    server = deploy()
    damage(server.folder / "mod_faulty.so")
    assert_nothing_changes(server, f"cannot load {server.folder}/mod_faulty.so: {cause}")


@pytest.mark.parametrize("step, how, cause", [
    ("init", "error", 'the init of module "faulty" at /faulty returned -1; it logged: no database'),
    ("start", "error", 'the start of module "faulty" returned -1; it logged: no database'),
    ("constructor", "segv", f'"faulty" crashed with SIGSEGV.*the loading.*{line_of("segv")}'),
    ("init", "segv", f'module "faulty" crashed with SIGSEGV.*the init.*{line_of("segv")}'),
    ("init", "overflow", rf'\(stack overflow\).*{line_of("overflow")}'),
    ("start", "exit", rf'module "faulty" called exit\(3\).*{line_of("exit")}'),
    ("init", "_exit", 'exited with status 4 during the init of module "faulty" at /faulty'),
    ("constructor", "hang", f'StartTimeout 2s: it hangs in the loading of.*{line_of("hang")}'),
    ("init", "spin", f'StartTimeout 2s: it hangs in the init of.*{line_of("spin")}'),
])
def test_a_module_that_does_not_start(deploy, step, how, cause):
    server = deploy()
    server.reconfigure("StartTimeout 2s" if "StartTimeout" in cause else "")
    put_faulty(server, step, how)
    assert_nothing_changes(server, cause)
    put_faulty(server)
    assert server.ask("reload").startswith("generation 2 ")


def test_a_long_wait_says_what_for_and_a_stop_ends_it(deploy):
    server = deploy()
    put_faulty(server, "init", "hang")
    with server.begin("reload") as first:
        assert 'eagerctl: waiting for the init of module "faulty" at /faulty\n' in first.stdout
        with server.begin("reload") as second:
            assert second.stdout.readline() == "eagerctl: waiting for earlier reloads: 1\n"
            assert server.status()["generation"] == 1
            server.ask("stop")
            assert "the server is stopping" in second.stdout.read()
    assert (first.returncode, second.returncode, server.process.wait()) == (1, 1, 0)


def test_a_first_start_that_crashes_says_where_and_leaves_nothing(prepare):
    server = prepare(FAULTY, probe=False)
    put_faulty(server, "init", "abort")
    server.refusal()
    assert line_of("abort") in (server.folder / "output").read_text()
    assert [path.name for path in (server.folder / "run").iterdir()] == ["eagerd.layout"]


def test_a_damaged_snapshot_is_named_and_a_reload_mends_it(server):
    client = server.connect()
    [snapshot] = snapshots(server)
    (snapshot / "config").chmod(0o600)
    os.truncate(snapshot / "config", 20)
    assert "the snapshot in RuntimeDir is damaged; reload" in refused(server, "renew")
    server.ask("reload")
    server.ask("renew")
    assert client.request("/").status == 200
