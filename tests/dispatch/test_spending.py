"""What a turn cost is added to the request that it served, once."""

import json

import pytest

from mesh_core.dispatch import spending
from mesh_core.fleet import signals
from mesh_core.fleet.runtime import SignalKeys
from mesh_core.mail.usage import Usage
from tests.support.tables import agent


@pytest.fixture
def mail(mail_with):
    return mail_with(agent("pi"))


def report(mail, when, prompt, usage, instance="pi"):
    payload = json.dumps({"spent_on": f"[mesh {prompt} from", "usage": usage}).encode()
    signal = signals.read(f"{instance}.{when}", payload, SignalKeys())
    mail.record(*spending.events_for(signal, instance, mail.store))


def test_a_reminders_turn_is_added_and_a_signal_that_is_read_again_is_not(mail):
    request = mail.post(to="pi", kind="request")
    reminder = mail.post(to="pi", kind="reminder", about=request, origin="mesh")
    mail.admit()

    report(mail, 1, request, {"input_tokens": 10, "output_tokens": 1, "cost_usd": 0.1})
    for _ in range(2):
        report(mail, 2, reminder, {"input_tokens": 5, "cached_tokens": 7, "cost_usd": 0.2})

    assert mail.store.get(request).usage == Usage(15, 7, 1, 0.3)


@pytest.mark.parametrize("usage", [None, {}, {"input_tokens": 0}, {"input_tokens": -1}, {"output_tokens": "many"}])
def test_a_report_of_nothing_or_of_nonsense_records_nothing(mail, usage):
    request = mail.post(to="pi", kind="request")
    mail.admit()
    report(mail, 1, request, usage)
    assert mail.store.get(request).usage is None


def test_an_agent_that_quotes_anothers_message_adds_nothing_to_it(mail):
    request = mail.post(to="pi", kind="request")
    mail.admit()
    report(mail, 1, request, {"input_tokens": 10}, instance="codex")
    assert mail.store.get(request).usage is None
