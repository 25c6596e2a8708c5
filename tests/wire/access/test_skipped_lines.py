"""Lines that eagerd skips although httpd may obey them, and the errors for httpd's directives."""
import pytest

from harness import EAGERD, at, bundled, pool, run
from httpd import block

DENIED = "Require all denied"


@pytest.fixture
def check(tmp_path):
    """check(text) gives whether -t accepts it, and what it says beside that."""
    def ask(text):
        (tmp_path / "a.conf").write_text(text + "Listen 127.0.0.1:1\n")
        result = run(EAGERD, "-t", "-f", "a.conf", cwd=tmp_path)
        said = result.stderr.replace(f"{tmp_path}/", "")
        return result.returncode == 0, said.replace("Syntax OK\n", "")
    return ask


@pytest.mark.parametrize("module, line, remedy", [
    ("mod_rewrite.c", "RewriteRule ^/private/ - [F]", "Require and Redirect"),
    ("rewrite_module", "redirectMatch 404 /\\.git", "Require and Redirect"),
    ("mod_access_compat.c", "Deny from all", "Require and Redirect"),
    ("mod_version.c", "<RequireAll>\n</RequireAll>", "Require and Redirect"),
    ("mod_auth_openidc.c", "AuthType openid-connect", "Require and Redirect"),
    ("mod_authn_file.c", "AuthUserFile ${NOT_SET}", "LoadModule auth_basic"),
    ("mod_dir.c", "Redirect / /new/", "LoadModule static"),
    ("mod_remoteip.c", "RemoteIPHeader X-Real-IP", "LoadModule remoteip"),
    ("mod_cgi.c", "ScriptAlias /cgi-bin/ /srv/www/cgi-bin/", "Require and Redirect"),
    ("mod_proxy.c", "ProxyPass /private http://127.0.0.1:1/", "Require and Redirect"),
    ("php_module", "SetHandler application/x-httpd-php", "Require and Redirect"),
    ("mod_php.c", "Include ${NOT_SET}/php.conf", "Require and Redirect"),
])
def test_a_skipped_access_rule_is_an_error(check, module, line, remedy):
    passed, said = check(block(module, "# A comment", line))
    assert not passed and remedy in said
    assert f"a.conf:1: <IfModule {module}> is skipped" in said and "at a.conf:3" in said


def test_the_files_that_a_skipped_block_includes_are_searched(check, tmp_path):
    (tmp_path / "parts").mkdir()
    (tmp_path / "parts/1.conf").write_text("ExpiresActive On\n</Unbalanced>\n")
    config = block("mod_expires.c", "Include absent.conf", "IncludeOptional parts/*.conf")
    assert check(config)[0]
    (tmp_path / "parts/2.conf").write_text(at("/a", DENIED))
    passed, said = check(config)
    assert not passed and "the Require at parts/2.conf:2" in said


@pytest.mark.parametrize("config, warning", [
    (block("mod_expires.c", "ExpiresActive On"), "eagerd lacks that module"),
    (block("mod_headers.c", "Header set A b"), "LoadModule headers"),
    (block("mine", at("/a", "Filter mine")), "the Filter at a.conf:3"),
    (block("mine", "MySetting 1"), ""),
    (block("mod_rewrite.c", "# Nothing"), ""),
    (block("status", at("/s", "SetHandler status", "Require local")), ""),
    (block("!mod_authz_core.c", at("/a", "Deny from all")), ""),
    (block("!mod_auth_basic.c", at("/a", DENIED)), ""),
    (block("!mod_rewrite.c", at("/a", "Require local")), ""),
    ("<IfDefine NEVER>\n" + block("mod_rewrite.c", "RewriteRule . - [F]") + "</IfDefine>\n", ""),
])
def test_other_skipped_blocks_pass(check, config, warning):
    passed, said = check(config)
    assert passed and warning in said and bool(said) == bool(warning)


def test_a_block_that_mounts_its_module_may_guard_only_that(check):
    mount = at("/s", "SetHandler status")
    assert check(block("status", mount, at("/s/ready", DENIED))) == (True, "")
    assert not check(block("status", mount, at("/secret", DENIED)))[0]
    assert not check(block("status", at("/secret", DENIED), mount))[0]


def test_the_warning_is_logged_at_the_start(serve):
    serve(block("mod_expires.c", "ExpiresActive On")).expect_log(
        r"core:warn.*<IfModule mod_expires.c> is skipped")


def test_a_hidden_file_in_an_included_folder_may_hold_no_guard(check, tmp_path):
    (tmp_path / "parts/..data").mkdir(parents=True)
    (tmp_path / "parts/..data/a.conf").write_text(at("/a", DENIED))
    (tmp_path / "parts/.a.conf.swp").write_bytes(b"\0\nRequire all denied\n")
    (tmp_path / "parts/.note").write_text("Not a directive\n")
    assert check("Include parts\n") == (True, "")
    (tmp_path / "parts/.sub").mkdir()
    for name in "parts/.guard.conf", "parts/.sub/guard.conf":
        (tmp_path / name).write_text(at("/a", DENIED))
        passed, said = check("Include parts\n")
        assert not passed and f"a.conf:1: Include skips the hidden file {name}" in said


@pytest.mark.parametrize("config, cause", [
    ("ProxyPass / http://127.0.0.1:1/", "eagerd has no proxy"),
    ("Options -Indexes", "never lists a folder"),
    ("AuthGroupFile groups", "no groups"),
    ("AuthUserFil users", 'did you mean "AuthUserFile"'),
    ("Frobnicate 1", "does not support it, or its module is not loaded"),
    ("<Directory /srv>\nDirectoryIndex a\nAuthName b\n</Directory>", "in a <Location>"),
    (pool(DocumentRoot="x"), "not allowed inside <Executor>"),
])
def test_an_unknown_line_gets_its_real_cause_and_no_other(check, config, cause):
    passed, said = check(bundled("static", "auth_basic") + config + "\n")
    assert not passed and cause in said and said.count("\n") == 1
    assert "Protocols" not in said and "LoadModule" not in said
