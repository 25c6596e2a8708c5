"""Installs the build under test into a folder of its own."""
import os
import shlex
from pathlib import Path

from harness import BUILD, CC, run

# A folder's name that a shell or make would stumble over.
ODD = "it's a #1 $(folder) 目录"


def module_saying(text):
    """The source of the module x, which answers with that C expression."""
    return ("#include <eagerd.h>\n"
            f"static int say(eg_request *req) {{ return eg_text(req, 200, {text}); }}\n"
            'static int init(eg_mount *mount) { return eg_route(mount, "GET /", say); }\n'
            "EG_MODULE(x, .init = init);\n")


def output(*command, **options):
    result = run(*command, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def make(*arguments):
    """Without the jobs and variables of the make that is running these tests, and one at a time."""
    env = {key: value for key, value in os.environ.items() if not key.startswith("MAKE")}
    return output("flock", BUILD, "make", "-s", "--no-print-directory", "-C", BUILD, *arguments,
                  env=env)


class Installation:
    """The build under test, installed below a DESTDIR."""

    def __init__(self, root):
        self.root = root
        self.make("install")
        folders = make("--eval", r"folders: ; @printf '%s\n' '$(bindir)' '$(libdir)' "
                       "'$(includedir)' '$(sysconfdir)' '$(datadir)' '$(mandir)' '$(unitdir)'",
                       "folders")
        self.bin, self.lib, self.include, self.etc, self.data, self.man, self.units = map(
            self.staged, folders.splitlines())
        self.eagerd = self.bin / "eagerd"

    def staged(self, path):
        return self.root / Path(path).relative_to("/")

    def with_staged_paths(self, text):
        """That of an installed file, in which they stand in double quotes."""
        return text.replace('"/', f'"{self.root}/')

    def make(self, target):
        make(target, f"DESTDIR={self.root}")

    def files(self):
        return {path for path in self.root.rglob("*") if not path.is_dir()}

    def environment(self):
        """That of a user of this installation, whose compiler matches its sanitizer."""
        kept = {key: value for key, value in os.environ.items()
                if not key.startswith(("MAKE", "EAGERD_"))}
        return {**kept, "PATH": f"{self.bin}:{os.environ['PATH']}", "CC": " ".join(CC),
                "PKG_CONFIG_LIBDIR": str(self.lib / "pkgconfig"), "no_proxy": "127.0.0.1"}

    def kit_flags(self):
        return shlex.split(output(
            "pkg-config", f"--define-variable=libdir={self.lib}",
            f"--define-variable=includedir={self.include}", "--cflags", "--libs", "eagerd-test",
            env=self.environment()))
