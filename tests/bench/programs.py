"""Builds the benchmark's own programs and modules, each once in a run."""
from functools import cache
from pathlib import Path

from setting import GO_PATH, HERE, JARS, SOURCE, Setting, output_of


@cache
def c_program(setting: Setting, source: Path, *flags: str) -> Path:
    program = setting.scratch / source.stem
    output_of("cc", "-O2", "-D_GNU_SOURCE", source, *flags, "-o", f"{program}.new")
    return Path(f"{program}.new").replace(program)  # an equal one may be running


def library(setting: Setting, name: str, *flags: str) -> Path:
    return c_program(setting, HERE / f"{name}.c", "-shared", "-fPIC", f"-I{SOURCE}/include", *flags)


def client(setting: Setting) -> Path:
    return c_program(setting, HERE / "client.c", "-luring", "-lm")


@cache
def go(setting: Setting, name: str) -> Path:
    """From Debian's sources alone, so nothing is downloaded."""
    program = setting.scratch / name
    output_of("env", "GO111MODULE=off", f"GOPATH={GO_PATH}",
              f"GOCACHE={setting.build}/bench/go-cache", "go", "build", "-o", program,
              HERE / f"{name}.go")
    return program


@cache
def java(setting: Setting, name: str, *jars: str) -> list[str]:
    """Returns the command that runs the class."""
    path = ":".join([str(setting.scratch), *(f"{JARS}/{jar}.jar" for jar in jars)])
    output_of("javac", "-cp", path, "-sourcepath", HERE, "-d", setting.scratch,
              HERE / f"{name}.java")
    return ["java", "-cp", path, name]
