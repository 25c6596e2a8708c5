"""One config goes to Apache httpd and to eagerd. Either they answer alike, or eagerd refuses it."""
import contextlib
import random
import re

import pytest

import httpd
from harness import EAGERD, at, run
from httpd import block
from intercepting import host

pytestmark = pytest.mark.extra

DENIED, GRANTED, SECOND = "Require all denied", "Require all granted", "Require ip 127.0.0.2"
HOSTS = ("main.test", "other.test")


def password(user, require="Require valid-user"):
    return f"AuthType Basic\nAuthName x\nAuthUserFile ${{SITE}}/{user}s\n{require}"


@pytest.fixture(scope="module")
def site():
    with contextlib.closing(httpd.Site()) as site:
        yield site


@pytest.fixture
def both(site, serve):
    """both(config) gives the answers of httpd and of eagerd."""
    def ask(config, **options):
        with site.httpd(config) as port:
            theirs = httpd.answers(port, **options)
        server = serve("ServerName main.test\n" + site.for_eagerd(config), probe=False)
        return theirs, httpd.answers(server.port, **options)
    return ask


def differences(theirs, ours):
    return {key: (theirs[key], ours[key]) for key in theirs if theirs[key] != ours[key]}


ALIKE = {
    **{module: block(module, at("/a", password("ann"))) for module in (
        "mod_authn_file.c", "mod_authz_user.c", "authn_core_module", "mod_auth_basic.c")},
    **{module: block(module, at("/a", DENIED)) for module in (
        "mod_dir.c", "mime_module", "mod_unixd.c", "core.c", "http_core.c")},
    "negated": block("!mod_dir.c", at("/d", DENIED)) + block("!mod_none.c", at("/a", DENIED)),
    "outer first": at("/a", DENIED) + at("/a/b", password("ann")) + at("/a/b/c", SECOND),
    "inner first, the same lines": at("/a/b", SECOND) + at("/a", SECOND),
    "host repeats the path": at("/a", SECOND) + host(
        "main.test", at("/", password("ann")), at("/a", SECOND)),
    "index denied": at("/a/index.html", DENIED),
    "index with a password": at("/a/index.html", password("ann")) + at("/index.html", SECOND),
    "index with another password": at("/a", password("ann")) + at("/a/index.html", password("bob")),
    "index redirected": at("/a/index.html", "Redirect 302 /d/")
    + "Redirect gone /d/index.html\nRedirect /index.html /a/f.txt\n",
    "slash leaves the path closed": at("/", SECOND) + at("/a/", GRANTED),
    "slash leaves the password": at("/a", password("ann")) + at("/a/b/", GRANTED),
    "closed error page": "ErrorDocument 404 /d/f.txt\n" + at("/d", SECOND),
    "error page with a password": "ErrorDocument 401 /a/index.html\n"
    + at("/a", password("ann"), "ErrorDocument 404 /a/f.txt"),
    "nameless host": host("other.test") + f"<VirtualHost *>\n{at('/', DENIED)}</VirtualHost>\n",
}


@pytest.mark.parametrize("name", ALIKE)
def test_both_answer_alike(both, name):
    theirs, ours = both(ALIKE[name], hosts=HOSTS)
    assert {answer[0] for answer in theirs.values()} & {401, 403, 410}, "it closes nothing"
    assert differences(theirs, ours) == {}


@pytest.mark.parametrize("config", [
    at("/a/index.html", "Header set X-Mark index") + at("/a/b", "Header set X-Mark folder"),
    "Header add X-Mark all\nErrorDocument 404 /index.html\n",
    "Header always append X-Mark all\nErrorDocument 404 /d/f.txt\n"
    + at("/d", "Header always append X-Mark page"),
], ids=["index", "error page", "always"])
def test_a_file_gets_the_headers_of_its_own_location(both, config):
    theirs, ours = both(config, headers=["x-mark"])
    assert differences(theirs, ours) == {}


REFUSED = {
    "rewrite": (block("mod_rewrite.c", "RewriteEngine On", "RewriteRule ^/a/ - [F]"),
                r"site.conf:1: .* RewriteRule at site.conf:3, .*Require and Redirect"),
    "deny": (at("/a", block("mod_access_compat.c", "Deny from all")),
             r"site.conf:2: .* Deny at site.conf:3"),
    "nested": (block("mod_expires.c", block("mod_alias.c", at("/a", DENIED))),
               r"site.conf:1: .* Require at site.conf:4"),
    "inner first": (at("/a/b", password("ann")) + at("/a", DENIED),
                    r"site.conf:5: /a/b: .* site.conf:8; .*move <Location /a/b> below"),
    "host's root": (at("/a", "Require local") + host("main.test", at("/", password("ann"))),
                    r"site.conf:2: .* site.conf:10; in that <VirtualHost>.* add a <Location /a>"),
    "user file": (at("/a/b", "AuthUserFile ${SITE}/bobs") + at("/a", password("ann")),
                  r"site.conf:2: .* this AuthUserFile, and httpd the one at site.conf:7"),
    "slash in a host": (at("/a", DENIED) + host("main.test", at("/a/", GRANTED)),
                        r"site.conf:7: .* site.conf:2; write the path of both sections alike"),
    "brackets": (at("/[ab]/f.txt", DENIED), r"site.conf:1: .*wildcards like \[a-z\]"),
    "negated": (at("/a", SECOND, block("!mod_rewrite.c", GRANTED)),
                r"site.conf:4: this Require would let clients in .* of site.conf:3"),
    "negated section": (at("/", DENIED) + block("!mod_rewrite.c", at("/a", SECOND)),
                        r"site.conf:6: this Require would let clients in .* of site.conf:4"),
    "defined": (block("mod_expires.c", "Define LOCK") + f"<IfDefine LOCK>\n{at('/a', DENIED)}"
                "</IfDefine>\n", r"site.conf:4: <IfDefine LOCK> is skipped, .* mod_expires.c"),
    "doubled slash": (at("/", DENIED) + at("//a", GRANTED), r"site.conf:4: .*doubled slash"),
    "nameless first": (f"<VirtualHost *>\n{at('/', DENIED)}</VirtualHost>\n" + host("main.test"),
                       r"site.conf:1: httpd would apply this host's Require lines to main.test"),
    "continued comment": (at("/", DENIED) + at("/a", "# no longer: \\", GRANTED),
                          r"site.conf:6: the comment above ends with"),
}


@pytest.mark.parametrize("name", REFUSED)
def test_what_httpd_closes_and_eagerd_would_not_is_refused(site, name):
    config, message = REFUSED[name]
    with site.httpd(config) as port:
        assert {answer[0] for answer in httpd.answers(port).values()} & {401, 403}
    assert re.search(message, site.refusal(config))


def sections(dice, count):
    guards = [DENIED, GRANTED, SECOND, "Require local", password("ann"), password("bob"),
              password("ann", f"Require user ann\n{SECOND}")]
    paths = dice.sample(["/", "/a", "/a/b", "/a/b/c", "/a/index.html", "/a/b/f.txt", "/d"], count)
    if dice.random() < 0.6:  # as most people write them
        paths.sort()
    return "".join(at(path + "/" * (len(path) > 1 and "." not in path and dice.random() < 0.3),
                      dice.choice(guards)) for path in paths)


def test_no_generated_config_opens_what_httpd_closes(site, both):
    served = refused = 0
    for seed in range(40):
        dice = random.Random(seed)
        config = sections(dice, dice.randint(1, 4))
        if seed % 2:
            config += host("main.test", sections(dice, dice.randint(1, 2))) + host("other.test")
        if refusal := site.refusal(config):
            assert re.match(r"site.conf:\d+: .*and httpd the one at site.conf:\d+; ", refusal)
            refused += 1
            continue
        served += 1
        for (*_, path), (theirs, ours) in differences(*both(config, hosts=HOSTS)).items():
            # Here <Location /a/> guards /a too, and a folder's guard holds for its index file.
            assert ours[0] in (401, 403), (config, path, theirs, ours)
            assert f"<Location {path}/>" in config or path == "/a/", (config, path, theirs, ours)
    assert served >= 15 and refused >= 5


def test_no_directive_of_httpd_is_taken_for_a_typo(tmp_path):
    modules = [path.stem[4:] for path in httpd.MODULE_FOLDER.glob("mod_*.so")]
    first = ["mpm_event", "proxy", "cache", "dav", "dbd", "ldap", "session"]  # others need these
    (tmp_path / "httpd.conf").write_text("ServerName x\nErrorLog /dev/null\n" + httpd.load(
        *first, *(name for name in modules if name not in first and name[:4] != "mpm_")))
    listing = run(httpd.apache2(), "-f", tmp_path / "httpd.conf", "-L").stdout
    names = sorted(set(re.findall(r"(?m)^(\w+) \(\w+\.c\)$", listing)))
    assert len(names) > 500
    said = ""
    for start in range(0, len(names), 150):  # a report ends at 200 lines
        (tmp_path / "a.conf").write_text("".join(f"{name} x\n" for name in names[start:][:150]))
        said += run(EAGERD, "-t", "-f", tmp_path / "a.conf").stderr
    assert "ProxyPass" in said
    assert re.findall(r'unknown directive.*did you mean.*', said) == []


@pytest.mark.parametrize("name, remedy", [
    ("rewrite", "nothing in its place"), ("dir", "LoadModule static"), ("alias", "built in"),
    ("authz_user", "LoadModule auth_basic"), ("headers", "LoadModule headers")])
def test_a_module_of_httpd_is_named_as_such(prepare, name, remedy):
    said = prepare(httpd.load(name)).refusal()
    assert re.search(f"it is a module of Apache httpd.*{remedy}", said)
