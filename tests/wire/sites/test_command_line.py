"""eagerd's options, its exit statuses, and which stream each answer goes to."""
import os
import re

import pytest

from harness import (BUNDLED_MODULES, EAGERCTL, EAGERD, PROBE, SOURCE, TEST_MODULES, compile_module,
                     run)

LISTEN = "Listen 127.0.0.1:8080\n"
OK = (0, "", "Syntax OK\n")


@pytest.fixture
def eagerd(tmp_path):
    """Runs it in the test's folder, and gives (status, output, errors)."""
    def call(*arguments, **options):
        result = run(EAGERD, *arguments, cwd=tmp_path, **options)
        return result.returncode, result.stdout, result.stderr
    return call


def test_the_sample_config_passes(eagerd):
    env = {**os.environ, "EAGERD_MODULES": str(BUNDLED_MODULES)}
    assert eagerd("-t", "-f", SOURCE / "conf/eagerd.conf", env=env) == OK


def test_a_check_runs_no_module_and_writes_no_file(eagerd, tmp_path):
    compile_module(tmp_path / "mod_loud.so", """
        #include <stdlib.h>
        static int start(eg_module *module) { abort(); }
        static void stop(eg_module *module) { abort(); }
        static int init(eg_mount *mount) { abort(); }
        static void fini(eg_mount *mount) { abort(); }
        EG_MODULE(loud, .start = start, .stop = stop, .init = init, .fini = fini);""")
    (tmp_path / "a.conf").write_text(
        LISTEN + "ErrorLog logs/error\nCustomLog access common\nLoadModule loud mod_loud.so\n"
        "<Location />\nSetHandler loud\n</Location>\n")
    before = sorted(tmp_path.iterdir())
    assert eagerd("-t", "-f", "a.conf") == OK
    assert sorted(tmp_path.iterdir()) == before


def test_a_check_passes_beside_the_running_server(eagerd, server):
    assert eagerd("-t", "-f", server.config) == OK
    assert server.request("/").status == 200


@pytest.mark.parametrize("flags", [["-M"], ["-t", "-M"], ["-M", "-t"]])
def test_the_modules_are_listed(eagerd, tmp_path, flags):
    (tmp_path / "a.conf").write_text(LISTEN + PROBE)
    listing = f"Loaded Modules:\n probe_module (shared) {TEST_MODULES}/mod_probe.so\n"
    assert eagerd(*flags, "-f", "a.conf") == (0, listing, "")


@pytest.mark.parametrize("flags", [["-t"], ["-M"], []])
def test_a_config_error_gives_status_1_and_nothing_else(eagerd, tmp_path, flags):
    (tmp_path / "a.conf").write_text("Lisen 8080\n")
    error = 'a.conf:1: unknown directive "Lisen"; did you mean "Listen"?\n'
    assert eagerd(*flags, "-f", "a.conf") == (1, "", error)
    assert [path.name for path in tmp_path.iterdir()] == ["a.conf"]


@pytest.mark.parametrize("name, cause", [("none.conf", "No such file"), ("d", "Is a directory")])
def test_a_config_that_cannot_be_read_is_named(eagerd, tmp_path, name, cause):
    (tmp_path / "d").mkdir()
    status, _, errors = eagerd("-t", "-f", name)
    assert (status, errors.count("\n")) == (1, 1)
    assert errors.startswith(f"cannot read {tmp_path / name}: {cause}")


def test_the_root_is_the_configs_folder_unless_d_names_one(eagerd, tmp_path):
    for folder in ("conf", "other"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "part").write_text("Nonsense\n")
    (tmp_path / "conf/a.conf").write_text("Include part\n")
    assert eagerd("-t", "-f", "conf/a.conf")[2].startswith(f"{tmp_path}/conf/part:1:")
    assert eagerd("-t", "-f", "conf/a.conf", "-d", "other")[2].startswith(
        f"{tmp_path}/other/part:1:")


def test_a_relative_config_is_looked_for_below_d_first(eagerd, tmp_path):
    (tmp_path / "root").mkdir()
    (tmp_path / "root/a.conf").write_text(LISTEN)
    (tmp_path / "a.conf").write_text("Nonsense\n")
    assert eagerd("-t", "-d", "root", "-f", "a.conf") == OK
    status, _, errors = eagerd("-t", "-d", "none", "-f", "root/a.conf")
    assert (status, errors) == (1, f"ServerRoot {tmp_path}/none: No such file or directory\n")


def test_defines_decide_what_is_served(prepare):
    def status(*flags):
        server = prepare("<IfDefine A>\n<IfDefine B>\n<Location /bytes>\nSetHandler None\n"
                         "</Location>\n</IfDefine>\n</IfDefine>")
        return server.start(*flags).request("/bytes?size=1").status

    assert status("-D", "A") == 200
    assert status("-X", "-D", "A", "-DB") == 404


def test_the_version_is_that_of_the_package(eagerd):
    version = re.search(r"AC_INIT\(\[eagerd\], \[(.+?)\]", (SOURCE / "configure.ac").read_text())
    line = f"Server version: eagerd/{version[1]}\n"
    assert eagerd("-v") == eagerd("--version") == (0, line, "")
    abi = re.findall(r"#define EG_ABI_M..OR (\d+)", (SOURCE / "include/eagerd.h").read_text())
    status, output, _ = eagerd("-V")
    assert status == 0 and output.startswith(line)
    assert re.search(rf"^Module ABI: +{abi[0]}\.{abi[1]}$", output, re.M)


def test_the_directives_are_listed_without_a_config(eagerd):
    status, output, errors = eagerd("-L")
    assert (status, errors) == (0, "")
    assert re.search(r"^MaxThreads NUMBER\n\t.+\n\tAllowed inside <Executor>\n\tDefault: 200\n"
                     r"\tRange: 1 to 100000\n", output, re.M)


@pytest.mark.parametrize("flag", ["-h", "--help"])
def test_help_goes_to_standard_output(eagerd, flag):
    status, output, errors = eagerd(flag)
    assert (status, output[:13], errors) == (0, "Usage: eagerd", "")


@pytest.mark.parametrize("arguments, cause", [
    (["-z"], "invalid option -- 'z'"),
    (["--config", "a.conf"], "unrecognized option '--config'"),
    (["-t", "-f"], "requires an argument -- 'f'"),
    (["-z", "-v"], "invalid option"),
    (["-t", "a.conf"], 'unexpected argument "a.conf"; a config file needs -f'),
])
def test_wrong_usage_gives_status_2(eagerd, arguments, cause):
    status, output, errors = eagerd(*arguments)
    assert (status, output) == (2, "")
    assert cause in errors and "Usage: eagerd" in errors


@pytest.mark.parametrize("flags, passes", [
    ("-f etc/eagerd.conf", False), ("-f {0}/eagerd.conf -d etc", False),
    ("-f {0}/eagerd.conf", True), ("-f eagerd.conf -d {0}", True)])
def test_a_working_folder_that_has_been_removed_is_not_taken_for_the_root(tmp_path, flags, passes):
    (tmp_path / "eagerd.conf").write_text(LISTEN)
    (tmp_path / "gone").mkdir()
    result = run(EAGERD, "-t", *(flag.format(tmp_path) for flag in flags.split()),
                 cwd=tmp_path / "gone", preexec_fn=(tmp_path / "gone").rmdir)
    assert result.returncode == (not passes)
    assert ("Syntax OK" if passes else "cannot tell the working folder") in result.stderr


@pytest.mark.parametrize("mode", [(), ("-X",)], ids=["supervised", "single"])
def test_a_command_for_another_config_leaves_the_server_alone(prepare, mode):
    server = prepare().start(*mode)
    other = server.folder / "other.conf"
    other.write_text(LISTEN)
    for command in [(EAGERCTL, "stop"), (EAGERCTL, "reload"), (EAGERD, "-k", "stop"),
                    (EAGERD, "-k", "graceful")]:
        result = run(command[0], "-f", other, *command[1:])
        assert result.returncode == 1 and f"runs {server.config}, not {other}" in result.stderr
    assert server.request("/").status == 200
    (server.folder / "link.conf").symlink_to("eagerd.conf")
    assert run(EAGERCTL, "-f", "./link.conf", "stop", cwd=server.folder).returncode == 0
    assert server.process.wait() == 0
