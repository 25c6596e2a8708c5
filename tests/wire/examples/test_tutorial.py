"""Follows the tutorial to the letter, but on a free port, with only the programs in PATH."""
import os
import re
import signal
import subprocess

from client import PATIENCE
from harness import CC, free_port, run, wait_until
from installation import ODD
from manual import blocks_of


def shows(printed, shown):
    """Whether the lines that the page shows are among those printed, in order."""
    lines = iter(printed.splitlines())
    return all(any(re.fullmatch(re.escape(wanted).replace(r"\.\.\.", ".*"), line) for line in lines)
               for wanted in shown)


class Reader:
    def __init__(self, installed, folder):
        folder.mkdir()
        self.folder = folder
        self.address = f"127.0.0.1:{free_port()}"
        self.env = {"PATH": f"{installed.bin}:{os.defpath}", "CC": " ".join(CC),
                    "HOME": str(folder)}

    def type(self, command, shown):
        if command.startswith("cd "):
            self.folder /= command.removeprefix("cd ")
            return
        for config in self.folder.glob("*.conf"):
            config.write_text(config.read_text().replace("127.0.0.1:8080", self.address))
        # Tests that were started in the background ignore SIGINT, which a shell would inherit.
        with subprocess.Popen(["env", "--default-signal=INT", "sh", "-c",
                               command.replace("127.0.0.1:8080", self.address)],
                              cwd=self.folder, env=self.env, stdin=subprocess.DEVNULL,
                              stdout=subprocess.PIPE, stderr=subprocess.STDOUT,
                              start_new_session=True) as shell:
            try:
                printed = self.read(shell, shown)
            finally:
                if shell.poll() is None:
                    os.killpg(shell.pid, signal.SIGKILL)
        assert shows(printed, [line for line in shown if line != "^C"]), (command, printed)
        assert (shell.returncode != 0) == any(re.match(r"\^C|make: \*", line) for line in shown), (
            command, printed)

    @staticmethod
    def read(shell, shown):
        early = bytearray()
        if shown[-1:] == ["^C"]:
            def is_all_there():
                early.extend(shell.stdout.read() or b"")
                return shows(early.decode(errors="replace"), shown[:-1])
            os.set_blocking(shell.stdout.fileno(), False)
            wait_until(is_all_there, shown)
            os.killpg(shell.pid, signal.SIGINT)
        return (early + shell.communicate(timeout=3 * PATIENCE)[0]).decode()

    def follow(self, block):
        if block.language == "c":
            (self.folder / re.findall(r"`(\w+\.c)`", block.lead)[-1]).write_text(block.text)
            return
        assert block.language == "console", f"{block.place} would not be tried"
        for step in re.split(r"(?m)^\$ ", block.text)[1:]:
            command, *shown = step.splitlines()
            self.type(command, shown)


def test_the_tutorial(installed, tmp_path):
    reader = Reader(installed, tmp_path / ODD)
    try:
        for block in blocks_of("docs/getting-started/tutorial.md"):
            reader.follow(block)
    finally:
        left = run(installed.bin / "eagerctl", "-r", reader.folder / "run", "stop", "--now")
    assert "no server is running" in left.stderr
    log = (reader.folder / "run/error.log").read_text()
    assert "generation 5" in log and not re.search("Sanitizer|runtime error:", log), log
