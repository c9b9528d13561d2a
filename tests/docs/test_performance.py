"""The performance page takes the tables that the benchmarks print."""

import pytest

from benchmarks.__main__ import SECTIONS
from benchmarks.publish import PAGE, with_figures

TABLE = "| What |\n| --- |\n| a new figure |\n"


def test_the_page_has_the_benchmarks_sections_in_their_order():
    headings = [line[3:] for line in PAGE.read_text().split("\n") if line.startswith("## ")]

    assert headings[:-1] == [section.__doc__ for section in SECTIONS.values()]


def test_a_run_replaces_its_own_tables_and_no_text():
    page = "# Title\n\n## One\n\n| old |\n\nWhy.\n\n## Two\n\n| kept |\n"
    printed = "Measured on a machine.\nPeers: none.\n\n## One\n\n"

    assert with_figures(page, printed + TABLE) == page.replace("| old |\n", TABLE)
    with pytest.raises(ValueError, match="needs a section '## One' with 2"):
        with_figures(page, f"{printed}{TABLE}\n{TABLE}")
