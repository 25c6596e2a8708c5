"""Lists the names that users rely on, a line for each, to be compared with those of a release."""
import re

from harness import BUILD, BUNDLED_MODULES, EAGERD, bundled
from installation import output

MODULES = sorted(path.stem[4:] for path in BUNDLED_MODULES.glob("mod_*.so"))
# The objects of the report whose keys are the user's names.
BY_NAME = ("executors", "routes", "responses", "notifiers", "centres", "certificates", "raised")
JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}


def directives(folder):
    """Each line starts with the module. Of a default, only a plain value is taken, and no prose."""
    (folder / "all.conf").write_text(f"Listen 127.0.0.1:1\n{bundled(*MODULES)}")
    listing = output(EAGERD, "-L", "-f", folder / "all.conf")
    for syntax, card in re.findall(r"(?m)^(\S.*)\n((?:\t.*\n)+)", listing):
        module = (re.findall(r"\tModule: (\w+)", card) or ["core"])[0]
        if "[OPTION=VALUE]" in syntax and module != "core":
            name = " ".join(word for word in syntax.split() if not word.isupper())
            facts = [f"{option}=" for option in re.findall(r"(?m)^\t([a-z-]+)[,:]", card)]
        else:
            name = syntax.split()[0].strip("<")
            places = re.search(r"\tAllowed (.*)", card)[1]
            facts = [f"in {place}" for place in re.findall(r"top level|anywhere|<\w+>", places)]
            facts += [f"default {value}" for value in re.findall(r"\tDefault: (\S+)\n", card)]
            facts += [f"takes {word}" for word in re.findall(r"\b[A-Za-z][a-z][\w.-]*",
                                                             syntax.partition(" ")[2])]
        yield f"{module}: {name}"
        yield from (f"{module}: {name} {fact}" for fact in facts)


def commands():
    for program in "eagerd", "eagerctl", "eagerxs":
        usage = output(BUILD / program, "--help")
        words = re.findall(r"(?<![\w-])--?[A-Za-z]+", usage)
        words += re.findall(r"(?m)^  ([a-z][\w-]*)", usage)
        words += re.findall(r"\b(start|graceful(?:-stop)?|restart|stop)\b(?:: | or )", usage)
        yield from (f"{program} {word}" for word in words)
    yield from (f"eagerxs -q {name}" for name in re.findall(r"(?m)^(\w+)=",
                                                            output(BUILD / "eagerxs", "-q")))


def metrics(scraped):
    yield from (f"{name} is a {kind}" for name, kind in scraped.types.items())
    for name, labels in scraped.samples:
        yield f"{name}{{{','.join(sorted(dict(labels)))}}}"


def fields(value, path=""):
    """The path and the type of each plain value in a JSON document."""
    if isinstance(value, dict):
        for key, item in value.items():
            yield from fields(item, f"{path}.{'*' if path.endswith(BY_NAME) else key}")
    elif isinstance(value, list):
        yield f"{path} list"
        for item in value:
            yield from fields(item, f"{path}[]")
    else:
        yield f"{path} {JSON_TYPES[type(value)]}"
