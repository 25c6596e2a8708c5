"""Refuses a cycle of calls between the server's files. A header and the .c file of the same name
count as one file, and naming a function or a global variable counts as a call."""
import graphlib
import re
import sys
from pathlib import Path

from layers import COMMENT_OR_LITERAL, ROOT, SCAFFOLD, SERVER

# In formatted code, only a definition or a declaration starts in the first column.
DEFINITION = re.compile(r"^(?!extern|typedef)(?=\w)[^=;{}#\n(]*?\b(\w+)"
                        r"(?:\([^;{]*\) \{|(?:\[\w*\])? =)", re.MULTILINE)
NAME = re.compile(r"(?<![\w.])(?<!->)(?<!struct )(?<!enum )[A-Za-z_]\w*")


def read_calls() -> dict[Path, dict[Path, set[str]]]:
    """For each file, the files that it calls, and by which names."""
    exported: dict[str, Path] = {}
    used: dict[Path, set[str]] = {}
    for path in sorted((ROOT / SERVER).rglob("*.[ch]")):
        file = path.relative_to(ROOT)
        if file.is_relative_to(SCAFFOLD):
            continue
        unit = file.with_suffix("")
        code = COMMENT_OR_LITERAL.sub("", path.read_text())
        code = re.sub(r"__attribute__\(\(.*?\)\)+\s*", "", code)
        own = set()
        for found in DEFINITION.finditer(code):
            own.add(found[1])
            if path.suffix == ".h" or not found[0].startswith(("static", "int main(")):
                exported[found[1]] = unit
        if path.suffix == ".h":  # its declarations call nothing
            code = "".join(re.findall(r"(?ms)^static inline .*?^}", code))
        used.setdefault(unit, set()).update(set(NAME.findall(code)) - own)
    calls: dict[Path, dict[Path, set[str]]] = {unit: {} for unit in used}
    for unit, names in used.items():
        for name in names:
            if exported.get(name, unit) != unit:
                calls[unit].setdefault(exported[name], set()).add(name)
    return calls


def main() -> int:
    calls = read_calls()
    status = 0
    while True:
        try:
            graphlib.TopologicalSorter(calls).prepare()
            return status
        except graphlib.CycleError as error:
            cycle = error.args[1][::-1]
        steps = list(zip(cycle, cycle[1:]))
        print("A cycle of calls:", file=sys.stderr)
        for caller, callee in steps:
            print(f"  {caller} -> {callee}:", *sorted(calls[caller][callee]), file=sys.stderr)
        caller, callee = min(steps, key=lambda step: len(calls[step[0]][step[1]]))
        del calls[caller][callee]  # so that the next cycle is found
        status = 1


if __name__ == "__main__":
    sys.exit(main())
