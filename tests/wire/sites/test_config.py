"""The config file as `eagerd -t` reads it: whole reports, the limits, and the manual's tables."""
import os
import re

import pytest

from harness import EAGERD, SOURCE, bundled, pool, run

LISTEN = "Listen 127.0.0.1:8080\n"


@pytest.fixture
def errors(tmp_path):
    """errors(text) gives the lines that -t reports, for that text with a Listen after it."""
    def check(text):
        (tmp_path / "a.conf").write_text(text + LISTEN)
        result = run(EAGERD, "-t", "-f", "a.conf", cwd=tmp_path)
        passed = result.stderr == "Syntax OK\n"
        assert result.returncode == (0 if passed else 1), result.stderr
        return [] if passed else result.stderr.replace(f"{tmp_path}/", "").splitlines()
    return check


def test_one_run_reports_errors_of_every_stage(errors, tmp_path):
    (tmp_path / "part.conf").write_text("\nKeepAlive maybe\n")
    found = errors('ErrorLog "open\nTimeout ${EAGERD_NOT_SET}\nInclude part.conf\nTimeot 5\n'
                   "LoadModule gone mod_gone.so\nCustomLog access comon\n"
                   "<Location /a>\nExecutor none\n</Location>\n" + pool(MaxThreads=0))
    causes = {"a.conf:1": "closing", "a.conf:2": "no value", "part.conf:2": "On|Off",
              "a.conf:4": '"Timeout"', "a.conf:5": "mod_gone.so", "a.conf:6": '"common"',
              "a.conf:8": '"none"', "a.conf:11": "from 1 to"}
    assert sorted(line.split(": ")[0] for line in found) == sorted(causes)
    assert [line for line in found if causes[line.split(": ")[0]] not in line] == []


def test_a_file_as_windows_saves_it_is_served(prepare):
    server = prepare("# 线程池\n" + pool("db", MaxThreads=2)
                     + '<LOCATION\t"/echo/">  \n\tlimitrequestbody 4\n\texecutor DB\n</location>')
    text = server.config.read_text().rstrip().replace("\n", "\r\n")
    server.config.write_bytes(text.encode("utf-8-sig"))
    server.start()
    assert server.request("/echo", method="POST", body=b"1234").body == b"1234"
    assert server.request("/echo", method="POST", body=b"12345").status == 413


@pytest.mark.parametrize("line, module", [("DocumentRoot www", "static"), ("database a", "notes")])
def test_a_bundled_modules_directive_names_the_line_that_loads_it(errors, line, module):
    [error] = errors(line + "\n")
    assert error.endswith(f'add: LoadModule {module} "${{EAGERD_MODULES}}/mod_{module}.so"')


# ---- Limits: the most passes, and one more gives one error ----

def comment(size):
    return "#" * (size - 1) + "\n"


@pytest.mark.parametrize("most, text, cause", [
    (65536, lambda n: "Define a \\\n" + "x" * (n - 9) + "\n", "line is longer than 65536 bytes"),
    (65536, lambda n: f"Define a {'x' * 30000}\nDefine b ${{a}}${{a}}{'x' * (n - 60009)}\n",
     "with its variables the line is longer than 65536 bytes"),
    (16 << 20, lambda n: comment(n - len(LISTEN)), "more than 16777216 bytes"),
    (64, lambda n: "<IfDefine !A>\n" * (n - 1) + "</IfDefine>\n" * (n - 1), "more than 64 levels"),
    (10000, lambda n: "Include /dev/null\n" * (n - 1), "more than 10000 included files"),
    (1000, lambda n: "".join(pool(f"e{i}") for i in range(n - 2)), "more than 1000 executors"),
    (16, lambda n: "CustomLog access common\n" * n, "more than 16 access logs"),
], ids=["line", "expanded", "bytes", "levels", "files", "executors", "logs"])
def test_a_limit_is_exact(errors, most, text, cause):
    assert errors(text(most)) == []
    [error] = errors(text(most + 1))
    assert error.startswith("a.conf:") and cause in error


def test_includes_that_multiply_are_cut_short(errors, tmp_path):
    for level in range(40):
        (tmp_path / f"{level}").write_text(f"IncludeOptional {level + 1}\n" * 2)
    [error] = errors("Include 0\n")
    assert "more than 10000 included files" in error


def test_variables_that_multiply_are_cut_short(errors):
    [error] = errors(f"Define a {'x' * 60000}\n" + "Define b ${a}\n" * 1000)
    assert "more than 16777216 bytes" in error


def test_a_fifo_without_a_writer_reads_as_empty(errors, tmp_path):
    os.mkfifo(tmp_path / "fifo")
    assert errors("Include fifo\n") == []


def test_a_large_file_of_another_kind_gives_200_errors_promptly(errors):
    found = errors("2024-01-01T00:00:00.000000+0000/some/long/line/of/a/log\n" * 250000)
    assert (len(found), found[-1]) == (201, "only the first 200 errors are shown")
    assert found[199].startswith("a.conf:200: unknown directive")


# ---- The manual ----

def manual_rows(page, heading=None):
    """The cells of each table row that starts with code, in the page or under one heading."""
    section = (SOURCE / page).read_text()
    if heading:
        section = section.split(f"\n## {heading}\n")[1].split("\n## ")[0]
    return [[cell.strip().replace("\\|", "|") for cell in re.split(r"(?<!\\)\|", line)[1:-1]]
            for line in section.splitlines() if line.startswith("| `")]


def test_the_manual_has_exactly_the_directives_and_defaults_of_the_server():
    listed = []
    for syntax, details in re.findall(r"^(\S.*)\n((?:\t.*\n)+)", run(EAGERD, "-L").stdout, re.M):
        default = re.search(r"\tDefault: (.*)", details)
        listed.append((syntax, default[1] if default else ""))
    documented = [(syntax.replace("`", ""), default.replace("`", ""))
                  for syntax, default, _ in manual_rows("docs/reference/configuration.md")]
    alarms = manual_rows("docs/operating/alarms.md", "Kinds")
    for _, syntax, _, threshold, hold, silence in alarms:
        name = syntax.strip("`").split()[0]
        documented += [(syntax.strip("`"), threshold), (f"{name}Hold DURATION", hold),
                       (f"{name}Silence DURATION", silence)]
    assert ("MaxThreads NUMBER", "200") in listed
    assert sorted(documented) == sorted(listed)


def test_the_manual_has_exactly_the_log_codes_of_the_server(errors):
    cells = " ".join(row[0] for row in manual_rows("docs/configuring/logs.md", "Log formats"))
    documented = re.findall(r"`(%.*?)`", cells)
    assert errors(f"LogFormat {''.join(documented)} all\n") == []

    codes = [f"%{letter}" for letter in map(chr, range(ord("A"), ord("z") + 1)) if letter.isalpha()]
    refused = "".join(errors("".join(f"LogFormat {code} one\n" for code in codes)))
    assert ({code for code in codes if f'"{code}"' not in refused}
            == {code for code in documented if code[1].isalpha()})

    table = (SOURCE / "server/config/features/logs/format.c").read_text()
    with_braces = re.findall(r"""\{'(\w)', FIELD_\w+, "(\w+)"\}""", table)
    assert with_braces and {f"%{{{word}}}{code}" for code, word in with_braces} <= set(documented)


def test_the_manual_has_exactly_the_options_of_the_usage():
    cells = " ".join(row[0] for row in manual_rows("docs/reference/command-line.md"))
    documented = re.findall(r"`(-\w)", cells)
    in_usage = re.findall(r"(?:^  |, )(-\w)\b", run(EAGERD, "-h").stdout, re.M)
    assert sorted(documented) == sorted(in_usage + ["-h"])


def test_the_table_of_httpds_directives_is_right_on_which_there_are(tmp_path):
    modules = ("static", "headers", "deflate", "auth_basic", "remoteip")
    (tmp_path / "a.conf").write_text("Listen 1\n" + "".join(map(bundled, modules)))
    listed = set(re.findall(r"(?m)^<?(\w+)", run(EAGERD, "-L", "-f", tmp_path / "a.conf").stdout))
    sections = (SOURCE / "docs/migrating/httpd.md").read_text().split("\n## ")
    supported, absent = (set(re.findall(r"`<?(\w+)", "".join(re.findall(cell, section))))
                         for cell, section in ((r"(?m)^\|.*?\|(.*?)\|", sections[1]),
                                               (r"(?m)^\|(.*?)\|", sections[3])))
    assert len(supported) > 50 and supported <= listed
    assert len(absent) > 30 and not absent & listed
