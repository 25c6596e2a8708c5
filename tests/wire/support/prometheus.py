"""A real Prometheus on loopback, which scrapes one server and has the shipped rules."""
import contextlib
import http.client
import json
import subprocess
from urllib.parse import urlencode

from client import PATIENCE
from harness import SOURCE, free_port, program, wait_until

RULES = SOURCE / "conf/prometheus-rules.yml"


class Prometheus:
    def __init__(self, folder, server):
        folder.mkdir()
        self.port = free_port()
        self.log = folder / "output"
        # JSON is YAML too. Scrapes may take no longer than their interval.
        (folder / "prometheus.yml").write_text(json.dumps({
            "global": {"scrape_interval": "250ms", "evaluation_interval": "1s"},
            "rule_files": [str(RULES)],
            "scrape_configs": [{"job_name": "eagerd", "metrics_path": "/server/metrics",
                                "static_configs": [{"targets": [f"127.0.0.1:{server.port}"]}]}]}))
        with open(self.log, "wb") as output:
            self.process = subprocess.Popen(
                [program("prometheus"), "--config.file=prometheus.yml", "--storage.tsdb.path=data",
                 f"--web.listen-address=127.0.0.1:{self.port}"],
                cwd=folder, stdin=subprocess.DEVNULL, stdout=output, stderr=output)

    def start(self):
        """Returns once the server has been scraped."""
        wait_until(lambda: "Server is ready to receive" in self.log.read_text()
                   or self.process.poll() is not None, "Prometheus starting")
        assert self.process.poll() is None, self.log.read_text()
        self.wait_for("up == 1")
        return self

    def ask(self, path, **parameters):
        with contextlib.closing(http.client.HTTPConnection("127.0.0.1", self.port,
                                                           timeout=PATIENCE)) as connection:
            connection.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
            answer = json.load(connection.getresponse())
        assert answer["status"] == "success" and "warnings" not in answer, (parameters, answer)
        return answer["data"]

    def query(self, expression):
        return [float(row["value"][1]) for row in self.ask("query", query=expression)["result"]]

    def wait_for(self, expression):
        return wait_until(lambda: self.query(expression), expression)

    def close(self):
        self.process.kill()
        self.process.wait()
