"""eagerxs --watch, beside a running server."""
import os
import signal
import subprocess

import pytest

from client import PATIENCE
from harness import wait_until
from installation import ODD, module_saying, output

WAITING = "waiting for a change\n"


class Watcher:
    """A server on a module in a folder with an odd name, and eagerxs watching that."""

    def __init__(self, installed, server):
        self.installed, self.server, self.process = installed, server, None
        self.folder = server.folder / ODD
        self.folder.mkdir()
        self.source = self.folder / "mod_x.c"
        self.source.write_text(module_saying('"first"'))
        self.mount("/")

    def mount(self, path):
        self.server.configure(f'LoadModule x "{self.folder}/mod_x.so"\n'
                              f"<Location {path}>\nSetHandler x\n</Location>", probe=False)

    def start(self, *arguments):
        with open(self.server.folder / "watch.log", "wb") as log:
            self.process = subprocess.Popen(
                [self.installed.bin / "eagerxs", "--watch", self.source, *arguments],
                cwd=self.server.folder, env=self.installed.environment(),
                stdin=subprocess.DEVNULL, stdout=log, stderr=log)
        self.expect(WAITING)

    def log(self):
        return (self.server.folder / "watch.log").read_text()

    def expect(self, text):
        """Waits until it has said that, and is idle."""
        wait_until(lambda: text in (log := self.log()) and log.endswith(WAITING), text)

    def serves(self, text, path="/"):
        wait_until(lambda: self.server.request(path).text == text, f"the reply {text}")

    def stop(self):
        self.process.terminate()
        assert self.process.wait(PATIENCE) == -signal.SIGTERM
        assert not list(self.folder.glob(".eagerxs-*")) and "Sanitizer" not in self.log()


@pytest.fixture
def idle(installed, prepare):
    watcher = Watcher(installed, prepare())
    yield watcher
    watcher.stop()


@pytest.fixture
def watcher(idle, installed):
    output(installed.bin / "eagerxs", "-c", idle.source, env=installed.environment())
    idle.server.start()
    idle.start("-f", idle.server.config, "-I", "headers")
    return idle


def test_each_way_to_save(watcher):
    source = watcher.source
    source.write_text(module_saying('"again"'))  # of the same size
    watcher.serves("again")
    for text in ("renamed", "renamed twice"):
        (watcher.folder / "draft").write_text(module_saying(f'"{text}"'))
        (watcher.folder / "draft").rename(source)
        watcher.serves(text)
    source.unlink()
    watcher.expect("No such file")
    (watcher.folder / "target").write_text(module_saying('"linked"'))
    source.symlink_to("target")
    watcher.serves("linked")
    (watcher.folder / "target").write_text(module_saying('"through the link"'))
    watcher.serves("through the link")


def test_the_old_code_serves_while_the_new_does_not_compile(watcher):
    generation = watcher.server.status()["generation"]
    watcher.source.write_text(module_saying("oops"))
    watcher.expect("nothing was reloaded")
    assert "oops" in watcher.log()
    assert watcher.server.request("/").text == "first"
    assert watcher.server.status()["generation"] == generation
    watcher.source.write_text(module_saying('"mended"'))
    watcher.serves("mended")


def test_headers_even_before_they_exist(watcher):
    watcher.source.write_text('#include "near.h"\n' + module_saying("TEXT"))
    watcher.expect("near.h")
    (watcher.folder / "near.h").write_text('#include "far.h"\n')
    watcher.expect("far.h")
    far = watcher.server.folder / "headers/far.h"
    far.parent.mkdir()
    for text in ("created", "edited"):
        far.write_text(f'#define TEXT "{text}"\n')
        watcher.serves(text)
    (watcher.folder / "near.h").write_text('#define TEXT "near"\n')
    watcher.serves("near")


def test_the_config_is_watched_and_a_refused_reload_is_shown(watcher):
    watcher.server.allow_log("Bogus|reload")
    watcher.server.configure("Bogus 1", probe=False)
    watcher.expect('unknown directive "Bogus"')
    watcher.mount("/moved")
    watcher.serves("first", "/moved")


def test_a_save_during_a_build_is_not_missed(idle):
    # This compiler saves the source anew, once, just after it has compiled it.
    (idle.folder / "next").write_text(module_saying('"second"'))
    script = idle.server.folder / "compiler"
    script.write_text('#!/bin/sh\n$CC "$@" || exit\n'
                      'case "$*" in *" -c "*) [ ! -e */next ] || mv */next */mod_x.c ;; esac\n')
    os.chmod(script, 0o755)
    idle.start("-f", idle.server.config, "-SCC=./compiler")
    wait_until(lambda: b"second" in (idle.folder / "mod_x.so").read_bytes(), "the second build")


def test_it_waits_for_a_server_that_starts_later(idle):
    idle.start("-r", "run")
    assert "no server is running" in idle.log()
    idle.server.start()
    idle.source.write_text(module_saying('"later"'))
    idle.serves("later")
