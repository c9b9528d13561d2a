"""An agent's words meet patterns in the dispatcher's round, so no words may take long."""

import pytest

from mesh_core.delivery import prompt_text
from mesh_core.delivery.headless.run_reply import Ended, decide
from mesh_core.mail.message import Message
from mesh_core.mail.verdict import DONE, verdict
from tests.delivery.headless.test_run_reply import FORMS
from tests.support.cost import quickly


@pytest.mark.parametrize("ornament", [":_", ":_:", ":a_:", "[x]"])
def test_a_row_of_ornaments_is_read_in_one_way_only(ornament):
    with quickly():
        assert (verdict(ornament * 45 + " hello"), verdict(ornament * 45 + " DONE")) == ("", DONE)


def test_a_long_run_of_accents_is_typed_quickly():
    accents = "\u0301\u0316" * 50_000
    with quickly():
        assert prompt_text.typed_line(Message("m12345", summary=accents, sender=accents), "note", "reply", bool)


def test_a_verdict_is_found_after_any_number_of_lines_that_only_look_like_one():
    with quickly():
        reply = decide(Ended("", "FAIL: 0\n" * 600_000 + "FAIL: red\nBye", ""), FORMS["hermes"], "")
    assert reply.summary.startswith("FAIL: red")


@pytest.mark.parametrize(("start", "unit", "times"), [("", '{"\n', 600_000), ('[{"a": 1}', ",{}", 8_000_000)])
def test_a_run_that_prints_too_many_records_has_failed(start, unit, times):
    with quickly():
        reply = decide(Ended("", start + unit * times + "]", ""), FORMS["claude"], "")
    assert reply.summary.startswith("FAIL: the run printed too much")
