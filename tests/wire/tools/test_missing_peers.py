"""A server that `make bench` compares with may be missing, as h2o is from Debian 13."""
import os
import re
import shutil
import sys

import pytest

from harness import BUILD, SOURCE, run


@pytest.fixture
def bootstrap(tmp_path):
    """bootstrap(lacking, offered) runs `deps bench` where only the packages `lacking` are not
    installed. apt has a repository of its own with those `offered`, and only simulates."""
    if os.geteuid() != 0 or not shutil.which("apt-get"):
        pytest.skip("it takes root, on a system with apt")

    def deps_bench(lacking, offered):
        (tmp_path / "bootstrap").write_text(re.sub(
            r"(?m)^((?:build|full|bench|peer) +(\S+)) +\w+ +\S+$",
            lambda row: f"{row[1]} file {'/nowhere' if row[2] in lacking else '/'}",
            (SOURCE / "bootstrap").read_text()))
        (tmp_path / "Packages").write_text("".join(
            f"Package: {name}\nVersion: 1\nArchitecture: all\nFilename: none.deb\nSize: 1\n\n"
            for name in offered))
        (tmp_path / "etc").mkdir()
        (tmp_path / "etc/sources.list").write_text(f"deb [trusted=yes] file:{tmp_path} ./\n")
        (tmp_path / "lists/partial").mkdir(parents=True)
        (tmp_path / "status").touch()
        (tmp_path / "apt.conf").write_text(
            f'Dir::Etc "{tmp_path}/etc"; Dir::State "{tmp_path}"; Dir::Cache "{tmp_path}";\n'
            f'Dir::State::status "{tmp_path}/status"; APT::Get::Simulate "true";\n'
            'APT::Sandbox::User "root";\n')
        return run("sh", tmp_path / "bootstrap", "deps", "bench",
                   env={**os.environ, "APT_CONFIG": str(tmp_path / "apt.conf")})
    return deps_bench


@pytest.mark.parametrize("peer", ["h2o", "libjetty9-java"])
@pytest.mark.parametrize("others", [[], ["valgrind"]], ids=["alone", "with another"])
def test_bootstrap_leaves_out_a_peer_that_has_no_package(bootstrap, peer, others):
    result = bootstrap([peer, *others], others)
    assert result.returncode == 0, result.stderr
    assert f"no package {peer}, so make bench leaves that peer out" in result.stdout
    assert re.findall(r"(?m)^Inst (\S+)", result.stdout) == others


def test_bootstrap_installs_a_peer_that_has_one(bootstrap):
    result = bootstrap(["h2o"], ["h2o"])
    assert "Inst h2o" in result.stdout and "leaves" not in result.stdout


def test_bootstrap_still_fails_without_a_tool_that_it_needs(bootstrap):
    result = bootstrap(["valgrind"], [])
    assert result.returncode == 1 and "could not install: valgrind" in result.stderr


def bench_without_h2o(folder, *arguments):
    """Runs the one experiment that needs no load, with a build folder of its own for the report."""
    for name in ("eagerd", "modules"):
        (folder / name).symlink_to(BUILD / name)
    return run(sys.executable, "-B", "-c", """if True:
        import sys, main, recipes
        recipes.PEERS["h2o"] = recipes.PEERS["h2o"]._replace(needs=("no-h2o",))
        for name in ("nginx", "Go", "httpd", "Tomcat", "Jetty"):
            del recipes.PEERS[name]
        sys.exit(main.main())""", "resident", "--rounds=1", f"--build={folder}", *arguments,
               cwd=SOURCE / "tests/bench")


@pytest.mark.extra
def test_the_benchmark_goes_on_without_a_peer_and_says_so(tmp_path):
    if len(os.sched_getaffinity(0)) < 2 or run(sys.executable, "-c",
                                               "import matplotlib").returncode:
        pytest.skip("the benchmark needs two CPUs and python3-matplotlib")
    result = bench_without_h2o(tmp_path)
    assert "Left out, as not installed: h2o" in result.stdout, result.stderr
    report = (tmp_path / "bench/report.md").read_text()
    assert "Left out, as not installed: h2o" in report and "| `resident` | eagerd |" in report


@pytest.mark.extra
def test_the_benchmark_refuses_to_go_without_a_peer_that_was_asked_for(tmp_path):
    result = bench_without_h2o(tmp_path, "--peers=h2o")
    assert result.returncode == 1 and "install no-h2o" in result.stderr
