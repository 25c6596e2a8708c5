"""Real agents that were written for httpd's mod_status read ?auto."""
import contextlib
import csv
import re
import subprocess
import urllib.request

import pytest

from client import PATIENCE
from harness import free_port, pool, program, wait_until
from monitoring import STATUS

pytestmark = pytest.mark.extra


@pytest.fixture
def busy(serve):
    """It has sent 100 KiB. With the agent's own request, 3 of 9 threads are busy and 3 idle."""
    server = serve(STATUS + pool(MinSpareThreads=5, MaxThreads=8)
                   + pool("admin", MinSpareThreads=1, MaxThreads=1))
    server.request("/bytes?size=102400")
    server.hold(2)
    server.gate.wait(2)
    server.wait_for(threads=5, active=2)
    server.url = f"http://127.0.0.1:{server.port}/server?auto"
    return server


@contextlib.contextmanager
def running(name, *arguments):
    with subprocess.Popen([program(name), *arguments], stdin=subprocess.DEVNULL, env={}) as agent:
        try:
            yield
        finally:
            agent.kill()


def test_apache_exporter_turns_it_into_metrics(busy):
    def scrape():
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        with contextlib.suppress(OSError), direct.open(f"http://{address}/metrics",
                                                       timeout=PATIENCE) as reply:
            return reply.read().decode()

    address = f"127.0.0.1:{free_port()}"
    usage = subprocess.run([program("prometheus-apache-exporter"), "--help"], text=True,
                           stdout=subprocess.PIPE, stderr=subprocess.STDOUT).stdout
    listen = "--web.listen-address" if "--web.listen-address" in usage else "--telemetry.address"
    with running("prometheus-apache-exporter", f"--scrape_uri={busy.url}", f"{listen}={address}"):
        metrics = dict(re.findall(r"(?m)^apache_(.+) (\S+)$", wait_until(scrape, "the exporter")))
    assert metrics.items() >= {
        "up": "1", "accesses_total": "1", "sent_kilobytes_total": "100",
        'workers{state="busy"}': "3", 'workers{state="idle"}': "3",
        'scoreboard{state="reply"}': "3", 'scoreboard{state="idle"}': "3",
        'scoreboard{state="open_slot"}': "3", 'generation{type="config"}': "1"}.items()
    assert {"uptime_seconds_total", "cpuload", "duration_ms_total",
            'connections{state="total"}'} <= set(metrics)


def test_collectd_records_it(busy, tmp_path):
    def first_values():
        tables = {path.name[:-len("-YYYY-MM-DD")]: list(csv.DictReader(path.open()))
                  for path in tmp_path.glob("csv/here/apache-eagerd/*")}
        return {name: float(rows[0]["value"]) for name, rows in tables.items() if rows}

    (tmp_path / "collectd.conf").write_text(f"""
        Hostname "here"
        BaseDir "{tmp_path}"
        LoadPlugin apache
        LoadPlugin csv
        <Plugin apache>
            <Instance "eagerd">
                URL "{busy.url}"
                Server "apache"
            </Instance>
        </Plugin>
        <Plugin csv>
            DataDir "{tmp_path}/csv"
        </Plugin>
        """)
    wanted = {"apache_requests": 1, "apache_bytes": 102400, "apache_connections": 3,
              "apache_idle_workers": 3, "apache_scoreboard-sending": 3,
              "apache_scoreboard-waiting": 3, "apache_scoreboard-open": 3}
    with running("collectd", "-f", "-C", tmp_path / "collectd.conf"):
        wait_until(lambda: set(wanted) <= set(first_values()), "collectd's files")
    assert first_values().items() >= wanted.items()
