"""Totals gcovr's JSON summary by folder, for `make coverage`."""
import json
import sys
from collections import Counter
from pathlib import Path


def main(summary: Path) -> None:
    lines: Counter[str] = Counter()
    run: Counter[str] = Counter()
    for file in json.loads(summary.read_text())["files"]:
        top, *folders, _ = Path(file["filename"]).parts
        for name in [f"{top}/", *(f"{top}/{folder}/" for folder in folders[:1])]:
            lines[name] += file["line_total"]
            run[name] += file["line_covered"]
    if not lines:
        sys.exit("gcovr has found no counts")
    print(f"{'Folder':<22}{'Lines':>7}{'Missed':>8}{'Run':>8}")
    for name, count in sorted((+lines).items()):
        label = "  " * (name.count("/") - 1) + name
        print(f"{label:<22}{count:>7}{count - run[name]:>8}{run[name] / count:>8.1%}")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
