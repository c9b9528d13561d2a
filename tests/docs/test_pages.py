"""What can be checked of the manual without running it."""

import ast
import re

from tests.docs.pages import DOCS, FENCED, ROOT

PAGES = [*ROOT.glob("*.md"), *DOCS.glob("*.md")]


def prose(page):
    return FENCED.sub("", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from the headings."""
    headings = re.findall(r"^#+ (.*)", prose(page), re.MULTILINE)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(link, page):
    path, _, anchor = link.partition("#")
    target = page.parent / path if path else page
    return target.exists() and (not anchor or anchor in anchors(target))


def texts_in_the_product():
    """Each literal, and each fixed part of an f-string, but no docstring."""
    for path in ROOT.glob("mesh_core/**/*.py"):
        nodes = list(ast.walk(ast.parse(path.read_text(encoding="utf-8"))))
        docstrings = {node.value for node in nodes if isinstance(node, ast.Expr)}
        constants = (node for node in nodes if isinstance(node, ast.Constant) and node not in docstrings)
        yield from (node.value for node in constants if isinstance(node.value, str))


def test_every_link_between_pages_leads_to_a_file_and_a_heading():
    links = [(link, page) for page in PAGES for link in re.findall(r"\]\((?!https?:)([^)\s]+)\)", prose(page))]

    assert len(links) > 100
    assert [f"{page.name}: {link}" for link, page in links if not resolves(link, page)] == []


def test_both_readmes_list_every_page():
    for readme, other_guide in (("README.md", "guide.zh-TW.md"), ("README.zh-TW.md", "guide.md")):
        linked = set(re.findall(r"\(docs/([\w.-]+\.md)", prose(ROOT / readme)))

        assert {page.name for page in DOCS.glob("*.md")} - linked == {other_guide}


def test_the_product_has_the_words_of_each_symptom_in_troubleshooting():
    first_cells = re.findall(r"^\| (`.*?) \|", prose(DOCS / "troubleshooting.md"), re.MULTILINE)
    quotes = [quote for cell in first_cells for quote in re.findall(r"`(.*?)`", cell)]
    fixed_parts = [part.strip() for quote in quotes for part in quote.split("…")]
    product = "\n".join(texts_in_the_product())

    assert len(quotes) > 30
    assert [part for part in fixed_parts if part not in product] == []
