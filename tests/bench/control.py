"""Asks a running eagerd about itself, as an operator would."""
import json
from typing import Any

from server import Server
from setting import output_of

Report = dict[str, Any]


def eagerctl(server: Server, *words: str) -> str:
    return output_of(f"{server.setting.build}/eagerctl", "-f", server.folder / "eagerd.conf",
                     *words)


def status(server: Server) -> Report:
    report: Report = json.loads(eagerctl(server, "status", "--json"))
    return report


def default_executor(server: Server) -> Report:
    executor: Report = status(server)["executors"]["default"]
    return executor


def refused(server: Server) -> int:
    """Requests that the server has given up on, unlike those whose client left."""
    executor = default_executor(server)
    return int(executor["rejected"] + executor["expired"] + executor["timed_out"])
