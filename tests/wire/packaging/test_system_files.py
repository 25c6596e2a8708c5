"""The installed man pages, completions and logrotate file."""
import re
import string

import pytest

from harness import SOURCE, program, run, wait_until
from installation import Installation, output

SOURCES = {"eagerd": "cli/main.c", "eagerctl": "cli/ctl/eagerctl.c", "eagerxs": "cli/xs/eagerxs.c"}
each_program = pytest.mark.parametrize("name", SOURCES)


def source_of(name):
    return (SOURCE / "server" / SOURCES[name]).read_text()


def real_flags(name):
    """What it gives to getopt."""
    source = source_of(name)
    letters = re.search(r'(?:getopt_long\(count, arguments, |FLAGS\[\] = )"(.+?)"', source)[1]
    return ({f"-{letter}" for letter in letters if letter in string.ascii_letters}
            | {f"--{word}" for word in re.findall(r'\{"([\w-]+)", \w+_argument,', source)})


def real_verbs(name):
    return set(re.findall(r'strcmp\(verb, "(.+?)"\)' if name == "eagerd" else r'\{"([\w-]+)", run_',
                          source_of(name)))


def as_getopt_sees(flags):
    """-Wc, and -pthread are -W and -p."""
    return {flag if flag.startswith("--") else flag[:2] for flag in flags}


def page_of(installed, name):
    [page] = installed.man.glob(f"man?/{name}.?")
    return page


def completions(installed, *words, cwd=None):
    """What bash offers for the last word, by the function that the file registers."""
    script = ('. "$1"; shift; COMP_WORDS=("$@"); COMP_CWORD=$(($# - 1)); '
              'read -r _ _ function _ < <(complete -p "$1"); '
              '"$function" "$1" "${@: -1}" "${@: -2:1}"; '
              'for each in "${COMPREPLY[@]}"; do printf "%s\\n" "$each"; done')
    file = installed.data / "bash-completion/completions" / words[0]
    return set(output("bash", "-c", script, "bash", file, *words, cwd=cwd).splitlines())


@each_program
def test_a_man_page_has_the_real_flags_and_verbs(installed, name):
    items = "\n".join(re.findall(r"(?m)^\.It .*", page_of(installed, name).read_text()))
    assert as_getopt_sees(f"-{flag}" for flag in re.findall(r"Fl (\S+)", items)) == real_flags(name)
    assert set(re.findall(r"Cm (\S+)", items)) == real_verbs(name)


@pytest.mark.extra
@each_program
def test_a_man_page_is_well_formed(installed, name):
    output(program("mandoc"), "-T", "lint", "-W", "warning", page_of(installed, name))


@each_program
def test_the_paths_in_a_man_page_are_those_of_the_installation(installed, name):
    text = page_of(installed, name).read_text()
    paths = re.findall(r"(?m)^\.It Pa (.*)", text)
    assert paths and all(installed.staged(path).exists() for path in paths)
    assert not re.search(r"@\w+@", text)


@each_program
def test_the_real_flags_are_completed(installed, name):
    verb = ["stop"] if name == "eagerctl" else []
    assert as_getopt_sees(completions(installed, name, *verb, "-")) == real_flags(name)


def test_the_real_verbs_and_variables_are_completed(installed):
    assert completions(installed, "eagerd", "-k", "") == real_verbs("eagerd")
    assert completions(installed, "eagerctl", "-f", "stop", "") == real_verbs("eagerctl")
    listed = re.findall(r"(?m)^\w+", output(installed.bin / "eagerxs", "-q"))
    assert completions(installed, "eagerxs", "-q", "") == set(listed)


@pytest.mark.parametrize("line, offered", [
    ("eagerd -f a", {"a b.conf", "a folder"}), ("eagerd -d a", {"a folder"}),
    ("eagerctl -r a", {"a folder"}), ("eagerctl ro", {"rollback"}), ("eagerctl set r", set()),
    ("eagerctl reload --n", set()), ("eagerxs -c a", {"a b.conf", "a folder"}),
    ("eagerxs -S CF", {"CFLAGS="})])
def test_a_completion_fits_its_place(installed, tmp_path, line, offered):
    (tmp_path / "a b.conf").touch()
    (tmp_path / "a folder").mkdir()
    assert completions(installed, *line.split(), cwd=tmp_path) == offered


def test_an_edited_logrotate_file_is_neither_replaced_nor_removed(tmp_path):
    installation = Installation(tmp_path)
    rules = installation.etc / "logrotate.d/eagerd"
    rules.write_text("# mine\n")
    installation.make("install")
    installation.make("uninstall")
    assert installation.files() == {rules} and rules.read_text() == "# mine\n"


@pytest.mark.extra
def test_logrotate_with_the_installed_file(installed, serve):
    server = serve("CustomLog logs/access.log %U")
    logs, rules = server.folder / "logs", server.folder / "rules"
    rules.write_text(installed.with_staged_paths((installed.etc / "logrotate.d/eagerd").read_text())
                     .replace(str(installed.etc / "eagerd/eagerd.conf"), str(server.config))
                     .replace("/var/lib/eagerd", str(server.folder))
                     .replace("/var/log/eagerd", str(logs)))
    rules.chmod(0o644)
    client = server.connect()

    def rotate_after(target):
        client.request(target)
        wait_until(lambda: (logs / "access.log").read_text() == f"{target}\n")
        return run("/usr/sbin/logrotate", "-f", "-s", server.folder / "state", rules)
    server.config.write_text("Broken, and not to be deployed\n")
    assert rotate_after("/first").returncode == rotate_after("/second").returncode == 0
    assert output("zcat", logs / "access.log.2.gz") == "/first\n"
    assert (logs / "access.log.1").read_text() == "/second\n"

    (server.folder / "error.log").rename(server.folder / "kept.log")
    (server.folder / "error.log").mkdir()
    failed = rotate_after("/third")
    assert failed.returncode == 1 and "cannot open the log" in failed.stderr

    server.stop()
    (logs / "access.log").write_text("/with no server\n")
    output("/usr/sbin/logrotate", "-f", "-s", server.folder / "state", rules)
