"""The installed units: systemd accepts them, and the server works under their hardening."""
import grp
import os
import re
import shlex
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

import confine
from certificates import signed
from client import UnixClient
from confine import read_unit
from deploys import FAULTY, allow_crashes, line_of, put_faulty
from harness import BUNDLED_MODULES, at, free_port, is_alive, program, run, wait_until
from secure_clients import TlsClient

pytestmark = pytest.mark.extra
needs_mounts = pytest.mark.skipif(
    os.geteuid() != 0 or run("unshare", "--mount", "true").returncode != 0,
    reason="only root can apply the hardening")
STATE = "/var/lib/eagerd"


def confined(installed, folder):
    return [sys.executable, "-B", confine.__file__, installed.units / "eagerd.service", folder]


def test_systemd_accepts_them(installed, tmp_path):
    """It also looks for the programs and the man pages, so those are given their staged paths."""
    units = [tmp_path / "eagerd.service", tmp_path / "eagerd.socket"]
    for unit in units:
        unit.write_text(installed.with_staged_paths((installed.units / unit.name).read_text()))
    result = run(program("systemd-analyze"), "verify", "--recursive-errors=no",
                 f"--man={bool(shutil.which('man'))}".lower(), *units,
                 env={**os.environ, "MANPATH": str(installed.man)})
    assert (result.returncode, result.stderr) == (0, "")


def test_the_socket_unit_fits_the_sample_config(installed):
    address = read_unit(installed.units / "eagerd.socket")["ListenStream"]
    assert re.findall(r"(?m)^Listen +(.*)", (installed.etc / "eagerd/eagerd.conf").read_text()) == [
        address]


def test_it_has_no_setting_that_is_known_to_break_the_server(installed):
    """confine.py applies none of these, so they would go unnoticed."""
    unit = read_unit(installed.units / "eagerd.service")
    assert not {"RestrictSUIDSGID", "DynamicUser", "User", "PrivateUsers", "NoExecPaths",
                "ProcSubset", "ExecStop"} & set(unit)


@needs_mounts
def test_its_commands_run_the_sample_config_and_report_a_failed_reload(installed, prepare):
    server = prepare()
    state = server.folder / "state"
    state.mkdir()
    unit = read_unit(installed.units / "eagerd.service")
    sample = installed.etc / "eagerd/eagerd.conf"
    assert f"/var/lib/{unit['StateDirectory']}" == unit["WorkingDirectory"] == STATE
    server.config.write_text(sample.read_text().replace(":8080", f":{server.port}"))

    def command(key):
        words = shlex.split(installed.with_staged_paths(unit[key]))
        return [*confined(installed, state),
                *({str(sample): server.config, STATE: state}.get(word, word) for word in words)]
    with open(server.folder / "output", "w") as output:
        server.process = subprocess.Popen(
            command("ExecStart"), stdout=output, stderr=output,
            env={**os.environ, "EAGERD_MODULES": str(installed.lib / "eagerd")})
    server.expect_log("is serving on")
    assert server.request("/notes").status == 200
    assert run(*command("ExecReload")).returncode == 0
    server.config.write_text("Typo\n")
    server.allow_log(r"Typo|the reload has failed")
    failed = run(*command("ExecReload"))
    assert failed.returncode == 1 and 'unknown directive "Typo"' in failed.stderr
    assert server.request("/notes").status == 200


@needs_mounts
@pytest.mark.parametrize("user", ["root", "nobody"])
def test_the_hardening_leaves_the_server_what_it_needs(installed, prepare, user):
    port = free_port(range(900, 1000))
    server = prepare(f"User {user}\nListen 127.0.0.1:{port} https\nListen unix:http\n"
                     f"SSLCertificateFile {signed().chain}\nSSLCertificateKeyFile key.pem\n"
                     f"UnixSocketGroup daemon\nLoadModule static {BUNDLED_MODULES}/mod_static.so\n"
                     + at("/files", "SetHandler static", "DocumentRoot /etc") + FAULTY)
    allow_crashes(server)
    put_faulty(server)
    Path(shutil.copy(signed().key, server.folder)).chmod(0o600)
    shutil.chown(server.config, "daemon")
    server.config.chmod(0o600)
    server.folder.chmod(0o777)  # for the User's core dump
    server.start(prefix=confined(installed, server.folder))
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    assert "NoNewPrivs:\t1\nSeccomp:\t2\n" in status and "CapEff:\t00000000000004e5" in status
    with TlsClient(port) as low, UnixClient(server.folder / "http") as unix:
        assert low.request("/files/passwd", "HEAD").status == unix.request("/").status == 200
    assert (server.folder / "http").stat().st_gid == grp.getgrnam("daemon").gr_gid

    crashed = server.pid
    assert server.request("/faulty/segv").status == 500
    server.expect_log(f"write_nowhere at {line_of('segv')}")
    wait_until(lambda: not is_alive(crashed))
    if Path("/proc/sys/kernel/core_pattern").read_text() == "core\n":
        [core] = server.folder.glob("core*")
        core.unlink()

    server.hold(1)
    server.gate.wait()
    server.hold(1, "/burn?ms=60000")
    server.wait_for(active=2)
    stacks = server.ask("stacks")
    assert re.search(r"wait_at_gate at mod_probe\.c:\d+", stacks), "a thread that is blocked"
    assert re.search(r"burn at mod_probe\.c:\d+", stacks), "a thread that is running"

    server.ask("reload")
    server.config.write_text(server.config.read_text() + "StartTimeout 200ms\n")
    put_faulty(server, "init", "hang")
    server.allow_log("StartTimeout|the reload has failed|cut after running|#\\d+ ")
    assert server.control("reload").returncode == 1, "a generation that hangs can be killed"
    server.ask("stop", "--now")
    assert server.process.wait() == 0
