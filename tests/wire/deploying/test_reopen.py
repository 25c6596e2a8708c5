"""`reopen`, which moves the logs and nothing else, and `renew`."""
import json

from deploys import put_probe, refused, stateful
from harness import bundled, wait_until


def rotate(server, *names):
    for name in names:
        (server.folder / name).rename(server.folder / f"{name}.1")
    server.ask("reopen")


def wait_for_text(server, name, text):
    wait_until(lambda: text in (server.folder / name).read_text(), f"{text} in {name}")


def has_old_logs(server):
    return any(target.endswith(".1") for pid in (server.process.pid, *server.children())
               for target in server.descriptors(pid))


def test_a_reopen_moves_every_log_and_modules_keep_their_memory(serve):
    server = serve(stateful() + bundled("status") + "CustomLog access.log %U%q\n"
                   "Collect json log=pools.json every=100ms")
    pids, client = server.children(), server.connect()
    assert client.request("/count?before").text == "1"
    wait_for_text(server, "access.log", "/count?before")
    rotate(server, "error.log", "access.log", "pools.json")
    assert client.request("/count?after").text == "2"
    wait_for_text(server, "error.log", "the logs are reopened")
    wait_for_text(server, "error.log", "asked 2 times")
    wait_for_text(server, "access.log", "/count?after")
    wait_for_text(server, "pools.json", "threads")
    wait_until(lambda: not has_old_logs(server))
    assert (server.folder / "access.log.1").read_text() == "/count?before\n"
    assert (server.children(), server.status()["reloads"]) == (pids, 0)


def test_a_reopen_reaches_a_draining_generation_and_a_retiring_front(deploy):
    common = bundled("status") + "CustomLog access.log %U\nGracefulShutdownTimeout 1h\n"
    server = deploy(common + "IOThreads 1\nCollect json log=old.json every=100ms")
    client = server.connect().start("/until-asked")
    server.expect_log("working")
    server.reconfigure(common + "IOThreads 2")
    server.ask("reload")
    rotate(server, "error.log", "access.log", "old.json")
    wait_until(lambda: not has_old_logs(server))
    client.reset()
    wait_for_text(server, "error.log", "asked to give up")
    wait_for_text(server, "access.log", "/until-asked")
    wait_for_text(server, "old.json", "threads")


def test_a_reopen_that_cannot_open_a_log_changes_nothing(serve):
    server = serve("CustomLog access.log %U")
    (server.folder / "access.log").rename(server.folder / "access.log.1")
    (server.folder / "access.log").mkdir()
    assert "the reopen has failed and changed nothing" in refused(server, "reopen")
    server.request("/build")
    wait_for_text(server, "access.log.1", "/build")


def test_a_renew_starts_afresh_from_what_is_running_whatever_the_files_say(deploy):
    server = deploy(stateful() + "CustomLog access.log %U")
    front, client = server.front_pid, server.connect()
    assert [client.request("/count").text for _ in range(2)] == ["1", "2"]
    put_probe(server, "v2")
    server.config.write_text("Broken")
    (server.folder / "access.log").unlink()
    assert json.loads(server.ask("renew", "--json"))["generation"] == 2
    assert (client.request("/count").text, client.request("/build").text) == ("1", "v1")
    wait_for_text(server, "access.log", "/build")
    status = server.status()
    assert (status["pid"], status["front"]["pid"]) == (server.pid, front)
    assert status["deploys"][0]["kind"] == "renew"
