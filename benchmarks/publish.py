"""Put a run's tables into docs/performance.md: `python -m benchmarks.publish < FILE`. The text around them stays."""

import re
import sys

from tests.agents.install import REPOSITORY

PAGE = REPOSITORY / "docs/performance.md"
_TABLE = re.compile(r"(?:^\|.*\|\n)+", re.MULTILINE)
_SETTING = re.compile(r"^Measured on .*\nPeers: .*\n", re.MULTILINE)


def _sections(text: str) -> dict[str, str]:
    """By their first line, which is a heading for all but the first."""
    return {section.partition("\n")[0]: section for section in re.split(r"^(?=## )", text, flags=re.MULTILINE)}


def _with_tables(section: str, tables: list[str]) -> str:
    between = _TABLE.split(section)
    return "".join(text + table for text, table in zip(between, [*tables, ""], strict=True))


def with_figures(page: str, printed: str) -> str:
    """Sections that were not run stay as they are."""
    if not (setting := _SETTING.search(printed)):
        raise ValueError("this is not what the benchmarks print. Give it the output of make bench")
    sections = _sections(_SETTING.sub(lambda _: setting[0], page))
    for heading, section in _sections(printed).items():
        if not (tables := _TABLE.findall(section)):
            continue
        if len(_TABLE.findall(sections.get(heading, ""))) != len(tables):
            raise ValueError(f"the page needs a section {heading!r} with {len(tables)} table(s). Add that")
        sections[heading] = _with_tables(sections[heading], tables)
    return "".join(sections.values())


def main() -> None:
    try:
        PAGE.write_text(with_figures(PAGE.read_text(), sys.stdin.read()))
    except ValueError as error:
        sys.exit(f"Nothing was written: {error}.")


if __name__ == "__main__":
    main()
