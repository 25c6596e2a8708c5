"""What the tests of interceptors and of hosts share."""
from harness import EAGERD, TEST_MODULES, at, bundled, run, wait_until

MARKS = f'LoadModule marks "{TEST_MODULES}/mod_marks.so"\n' + at("/m", "SetHandler marks")
DETOUR = f'LoadModule detour "{TEST_MODULES}/mod_detour.so"\n' + at("/d", "SetHandler detour")
FILES = bundled("static") + at("/f", "SetHandler static", "DocumentRoot .")


def host(name, *lines, address="*"):
    """Config for a virtual host."""
    return "\n".join([f"<VirtualHost {address}>", f"ServerName {name}", *lines, "</VirtualHost>\n"])


def values(response, name):
    return [value for key, value in response.lines if key.lower() == name.lower()]


def complaint(server, line):
    """What -t says of the server's config: one error, which must be at that line."""
    result = run(EAGERD, "-t", "-f", server.config)
    number = server.config.read_text().split("\n").index(line) + 1
    errors = [text for text in result.stderr.splitlines() if "eagerd.conf:" in text]
    assert result.returncode == 1 and len(errors) == 1, result.stderr
    assert f"eagerd.conf:{number}: " in errors[0]
    return errors[0]


def logged(server, count):
    """Waits for that many lines in access.log."""
    path = server.folder / "access.log"
    wait_until(lambda: path.read_text().count("\n") >= count, f"{count} lines in the access log")
    return path.read_text().splitlines()
