"""Checks every #include against the table under "Layers" in docs/internals/architecture.md.
A file is judged by where it is, however the #include spells its path."""
import re
import sys
from collections.abc import Iterator
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
TABLE = "docs/internals/architecture.md"
PUBLIC, SERVER, COMMON = Path("include"), Path("server"), Path("modules/common")
SCAFFOLD, TEST_MODULES = Path("server/cli/xs/scaffold"), Path("tests/modules")
EXAMPLES = Path("modules/examples")
SEARCHED = [Path("."), PUBLIC, SERVER]  # by -I; Automake adds the first

# What a module would be tied to, if a public header brought it in.
PRIVATE_LIBRARIES = re.compile(r"(^|/)(uv\.h$|uv/|http_parser\.h$|pthread\w*\.h$|threads\.h$)")
COMMENT_OR_LITERAL = re.compile(r"""/\*.*?\*/|//[^\n]*|("(?:\\.|[^"\\\n])*"|'(?:\\.|[^'\\\n])*')""",
                                re.DOTALL)
INCLUDE = re.compile(r"^[ \t]*#[ \t]*(?:include_next|include|import)\b(?:[ \t]|\\\n)*(.*)",
                     re.MULTILINE)


# From the top down.
LAYERS = [Path(name) for name in re.findall(
    r"^\| `(server/[^`]+)` \|",
    (ROOT / TABLE).read_text().partition("\n## Layers\n")[2].partition("\n## ")[0], re.MULTILINE)]


def part_of(file: Path) -> Path:
    """Its layer, which is the innermost row that covers it; its module; or its top folder."""
    for part in (SCAFFOLD, TEST_MODULES):
        if file.is_relative_to(part):
            return part
    if file.is_relative_to(SERVER):
        return next((part for part in (file, *file.parents) if part in LAYERS), file.parent)
    if file.is_relative_to(EXAMPLES):
        return Path(*file.parts[:3])
    return Path(*file.parts[:2 if file.parts[0] == "modules" else 1])


def includes_of(file: Path) -> Iterator[tuple[int, str]]:
    """Each one's line, and what follows the directive."""
    code = COMMENT_OR_LITERAL.sub(lambda found: found[1] or "\n" * found[0].count("\n"),
                                  (ROOT / file).read_text())
    for found in INCLUDE.finditer(code):
        yield code.count("\n", 0, found.start()) + 1, found[1].strip()


def locate(includer: Path, spelling: str) -> Path | None:
    """None if the file is not the project's."""
    for folder in [includer.parent] * spelling.startswith('"') + SEARCHED:
        path = (ROOT / folder / spelling[1:-1]).resolve()
        if path.is_file() and path.is_relative_to(ROOT):
            return path.relative_to(ROOT)
    return None


def judge(includer: Path, spelling: str) -> str | None:
    """What is wrong with that #include, if anything."""
    if not re.fullmatch(r'"[^"]+"|<[^>]+>', spelling):
        return "it names no file, so it cannot be checked"
    own, target = part_of(includer), locate(includer, spelling)
    if not target:
        if spelling.startswith('"') or ".." in spelling:
            return "the project has no such file; a system header goes in <>, with no .."
        if own == PUBLIC and PRIVATE_LIBRARIES.search(spelling[1:-1]):
            return "a public header must not need libuv, http-parser or threads"
        return None
    other = part_of(target)
    if other in (own, PUBLIC):
        return None
    if own == PUBLIC:
        return "a public header includes nothing of ours from outside include/"
    if own == SCAFFOLD or not own.is_relative_to(SERVER):
        common = EXAMPLES / "common" if own.is_relative_to(EXAMPLES) else COMMON
        return None if other == common else (
            f"a module includes only include/, its own files and {common}/")
    if other not in LAYERS:
        return f"{other} is no layer of the server"
    if own in LAYERS and LAYERS.index(other) < LAYERS.index(own):
        return f"{other} is above {own} in {TABLE}"
    return None


def problems() -> Iterator[str]:
    files = sorted(path.relative_to(ROOT) for folder in (PUBLIC, SERVER, "modules", TEST_MODULES)
                   for path in (ROOT / folder).rglob("*.[ch]"))
    present = {part_of(file) for file in files if file.is_relative_to(SERVER)} - {SCAFFOLD}
    for part in sorted(present - set(LAYERS)):
        yield f"{part} has no row in the table of layers in {TABLE}"
    for part in LAYERS:
        if part not in present or LAYERS.count(part) > 1:
            yield f"{TABLE}: the layer {part} has no code, or more than one row"
    for file in files:  # which grows by what is included and has another ending
        for line, spelling in includes_of(file):
            if problem := judge(file, spelling):
                yield f"{file}:{line}: #include {spelling}: {problem}"
            elif (target := locate(file, spelling)) and target.suffix != ".h":
                files.extend({target} - set(files))


def main() -> int:
    found = list(problems())
    for problem in found:
        print(problem, file=sys.stderr)
    return 1 if found else 0


if __name__ == "__main__":
    sys.exit(main())
