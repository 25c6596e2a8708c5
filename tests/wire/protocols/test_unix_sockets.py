"""Listen unix:PATH: its clients, and the life of its file."""
import grp
import os
import socket
import stat
from types import SimpleNamespace

import pytest

from client import PATIENCE, UnixClient
from deploys import Traffic, put_faulty, put_probe, refused
from harness import BUNDLED_MODULES, EAGERD, at, run, wait_until

LISTEN = "Listen unix:s/http\n"


def path_of(server, name="http"):
    return server.folder / "s" / name


def connect(server, name="http"):
    server.clients.append(UnixClient(path_of(server, name)))
    return server.clients[-1]


def mode_and_group(server):
    status = path_of(server).stat()
    return stat.S_IMODE(status.st_mode), status.st_gid


@pytest.fixture
def unstarted(prepare):
    server = prepare(LISTEN)
    path_of(server).parent.mkdir()
    return server


@pytest.mark.parametrize("flags", [(), ("-X",)])
def test_it_serves_and_its_file_goes_at_a_stop(prepare, flags):
    server = prepare(LISTEN + 'CustomLog access.log "%a %s"').start(*flags)
    body = os.urandom(3 << 20)
    with connect(server) as client:
        assert client.request("/echo", "POST", body).body == body
    assert server.stop() == 0
    assert (server.folder / "access.log").read_text() == "127.0.0.1 200\n"
    assert not path_of(server).exists()


def test_its_clients_are_local_with_port_0(serve):
    server = serve(LISTEN + "LogLevel info\n" + at("/echo", "Require local")
                   + at("/build", "Require ip 192.0.2.0/24")
                   + f'LoadModule status "{BUNDLED_MODULES}/mod_status.so"\n'
                   + at("/server-status", "SetHandler status"))
    client, forwarded = connect(server), {"X-Forwarded-For": "192.0.2.7"}
    assert client.request("/echo").status == 200
    assert client.request("/echo", headers=forwarded).status == 403
    assert client.request("/build").status == 403
    server.expect_log(r"\[client 127\.0\.0\.1:0\]")
    assert client.request("/server-status/live").status == 200
    assert client.request("/server-status/live", headers=forwarded).status == 403


def test_reloads_keep_the_file_and_hand_its_connections_over(deploy):
    server = deploy(LISTEN + 'CustomLog access.log "%a"')
    inode, idle = path_of(server).stat().st_ino, connect(server)
    with Traffic(SimpleNamespace(connect=lambda: connect(server)), clients=5) as traffic:
        put_probe(server, "v2")
        for _ in range(5):
            before = len(traffic.answered)
            server.ask("reload")
            wait_until(lambda: len(traffic.answered) > before + 10 or traffic.errors)
    server.settle()
    assert idle.request("/build").text == connect(server).request("/build").text == "v2"
    assert path_of(server).stat().st_ino == inode
    assert set((server.folder / "access.log").read_text().split()) == {"127.0.0.1"}


def test_a_reload_drops_a_file_and_a_rollback_restores_it(deploy):
    server = deploy(LISTEN)
    client = connect(server)
    server.reconfigure("Listen unix:s/other")
    server.ask("reload")
    assert os.listdir(server.folder / "s") == ["other"]
    assert client.request("/").status == connect(server, "other").request("/").status == 200
    server.ask("rollback")
    assert os.listdir(server.folder / "s") == ["http"]
    assert connect(server).request("/").status == 200


def test_a_failed_reload_changes_no_file(deploy):
    server = deploy(LISTEN)
    server.reconfigure(LISTEN + "Listen unix:s/other\nUnixSocketMode 666")
    put_faulty(server, "init", "error")
    refused(server, "reload")
    assert os.listdir(server.folder / "s") == ["http"]
    assert mode_and_group(server)[0] == 0o660
    assert connect(server).request("/").status == 200


def test_a_reload_replaces_a_file_that_was_deleted(serve):
    server = serve(LISTEN)
    path_of(server).unlink()
    server.ask("reload")
    assert connect(server).request("/").status == 200


def test_the_file_of_a_killed_server_is_replaced(serve):
    server = serve(LISTEN)
    server.process.kill()
    server.process.wait()
    assert path_of(server).exists()
    assert connect(server.start()).request("/").status == 200


@pytest.mark.parametrize("kind, listens", [(socket.SOCK_STREAM, True), (socket.SOCK_STREAM, False),
                                           (socket.SOCK_DGRAM, False)])
def test_a_live_socket_is_neither_replaced_nor_disturbed(unstarted, kind, listens):
    with socket.socket(socket.AF_UNIX, kind | socket.SOCK_NONBLOCK) as other:
        other.bind(str(path_of(unstarted)))
        inode = path_of(unstarted).stat().st_ino
        if listens:
            other.listen()
        assert "another program listens there" in unstarted.refusal()
        assert path_of(unstarted).stat().st_ino == inode
        if listens:
            pytest.raises(BlockingIOError, other.accept)


@pytest.mark.parametrize("make", [lambda path: path.write_text("mine"), os.mkdir, os.mkfifo,
                                  lambda path: path.symlink_to("nowhere")])
def test_another_kind_of_file_is_never_replaced(unstarted, make):
    make(path_of(unstarted))
    before = path_of(unstarted).lstat()
    assert "a file that is not a socket is there" in unstarted.refusal()
    assert path_of(unstarted).lstat()[:4] == before[:4]


def test_a_stop_leaves_a_file_that_has_taken_the_sockets_place(serve):
    server = serve(LISTEN)
    path_of(server).unlink()
    path_of(server).write_text("mine")
    assert server.stop() == 0 and path_of(server).read_text() == "mine"


def test_the_mode_follows_the_config_whatever_the_umask(serve):
    server = serve(LISTEN, umask=0o077)
    assert mode_and_group(server)[0] == 0o660
    server.configure(LISTEN + "UnixSocketMode 0606")
    server.ask("reload")
    assert mode_and_group(server)[0] == 0o606


@pytest.mark.skipif(os.geteuid() != 0, reason="only root can give a file to any group")
def test_the_group_follows_the_config(serve):
    server = serve(LISTEN + "UnixSocketGroup daemon")
    assert mode_and_group(server) == (0o660, grp.getgrnam("daemon").gr_gid)
    server.configure(LISTEN)
    server.ask("reload")
    assert mode_and_group(server) == (0o660, os.getegid())


def test_a_stop_finishes_a_request(serve):
    server = serve(LISTEN)
    with connect(server).start("/hold") as client:
        server.gate.wait()
        server.process.terminate()
        wait_until(lambda: not path_of(server).exists())
        server.gate.release()
        assert client.response().status == 200
    assert server.process.wait(PATIENCE) == 0


@pytest.mark.parametrize("config, cause", [
    ("Listen unix:/" + "x" * 106, "Syntax OK"),
    ("Listen unix:/" + "x" * 107, "a socket's path may have 107 bytes, and this has 108"),
    ("Listen unix:" + "x" * 106, "a socket's path may have 107 bytes"),
    ("Listen unix:", "needs the path of a file"),
    ("Listen unix:s/", "needs the path of a file"),
    ("Listen unix:@abstract", "needs the path of a file"),
    ("Listen unix:a\nListen unix:./a", "Listen unix:./a overlaps Listen unix:a"),
    ("UnixSocketMode 0668", "needs an octal mode"),
    ("UnixSocketMode 66", "needs an octal mode"),
    ("UnixSocketMode 4777", "needs an octal mode"),
    ("UnixSocketGroup no-such-group", 'UnixSocketGroup: there is no group "no-such-group"'),
], ids=lambda text: text[:24])
def test_the_check_of_the_config(prepare, config, cause):
    assert cause in run(EAGERD, "-t", "-f", prepare(config).config).stderr
