"""The parts of the input file's channel that need no real program."""

import json
import os
import subprocess

import pytest

from mesh_core.base.files import Folder
from mesh_core.delivery.native.input_file.event_log import EventLog
from mesh_core.delivery.native.input_file.plain_text import as_plain_text
from mesh_core.delivery.native.input_file.plugin import Plugin
from mesh_core.fleet import signals
from mesh_core.runtimes import qwen

HEADER = "[mesh m7k2q9x4td from codex-2] "
START = {"type": "system", "subtype": "session_start", "data": {"cwd": "/nowhere"}}
SUBMIT = {"op": "submit", "order": "m7k2q9x4td-submit", "message": "m7k2q9x4td", "text": f"{HEADER}Hello [end]"}


def prompt_event(text):
    return {"type": "user", "message": {"content": [{"type": "text", "text": text}]}}


def log(file, *events):
    print(*map(json.dumps, events), sep="\n", file=file, flush=True)


def is_found(channel):
    """As the plugin of a restored agent answers."""
    told = []
    Plugin(Folder(str(channel)), told.append).obey({"op": "find", "order": "o", "message": "m7k2q9x4td"})
    return told[0]["found"]


@pytest.mark.parametrize("text", ["a; touch ran", "a\ntouch ran\n", "$(touch ran)", "(progress) `touch ran`", "> ran"])
def test_a_shell_runs_nothing_of_a_prompt(tmp_path, text):
    prompt = as_plain_text(f"{HEADER}{text} [end]", str(tmp_path))

    shell = subprocess.run(["bash", "-c", prompt], cwd=tmp_path, capture_output=True, text=True)

    assert text in prompt and "syntax error" in shell.stderr and os.listdir(tmp_path) == []


def test_a_sender_whose_name_is_a_command_is_not_written():
    assert as_plain_text("[mesh m7k2q9x4td from a; touch ran;] Hello [end]", "/") == ""


@pytest.mark.parametrize(
    ("text", "written"),
    [
        ("see @missing.py now", "see @missing.py now"),
        ("mail me@here.txt", "mail me@here.txt"),
        ("see @here.txt now", r"see \@here.txt now"),
        ("see @here.txt. Now", r"see \@here.txt. Now"),
        ("see @missing and me@here.txt", r"see \@missing and me@here.txt"),
        ("see @server:resource now", r"see \@server:resource now"),
        ("code\n@dataclass x", "code\n\\@dataclass x"),
    ],
)
def test_an_at_sign_is_escaped_unless_it_would_be_left_alone(tmp_path, text, written):
    (tmp_path / "here.txt").touch()
    assert as_plain_text(f"{HEADER}{text} [end]", str(tmp_path)) == f"{HEADER}(message) {written} [end]"


def test_a_message_is_done_only_on_its_receipt_and_is_never_called_absent_once_written(tmp_path):
    told = []
    plugin = Plugin(Folder(str(tmp_path)), told.append)
    with (tmp_path / "events.jsonl").open("w") as events:
        log(events, START)
        plugin.look()
        assert is_found(tmp_path) is False

        plugin.obey(SUBMIT)
        log(events, prompt_event("A person's own"))
        plugin.look()
        assert not any("outcome" in line for line in told) and is_found(tmp_path) is None

        log(events, prompt_event(json.loads((tmp_path / "input.jsonl").read_text())["text"]))
        plugin.look()
        assert told[-1]["outcome"] == "done" and is_found(tmp_path) is True


def test_nothing_is_written_in_the_first_moments_of_a_turn(tmp_path):
    told = []
    plugin = Plugin(Folder(str(tmp_path)), told.append)
    with (tmp_path / "events.jsonl").open("w") as events:
        log(events, START, prompt_event("A person's own"))

    plugin.look()
    plugin.obey(SUBMIT)

    assert told[-1]["outcome"] == "declined" and not (tmp_path / "input.jsonl").exists()


def test_a_long_log_is_freed_and_one_from_a_restart_is_followed(tmp_path):
    followed = EventLog(Folder(str(tmp_path)), "events")
    with (tmp_path / "events").open("w") as events:
        log(events, {"long": "x" * (9 << 20)})
        assert len(list(followed.new_events())) == 1
        followed.free_space()
        assert os.fstat(events.fileno()).st_size == 0
        log(events, {"after": 1})
        assert list(followed.new_events()) == [{"after": 1}]
    with (tmp_path / "events").open("x") as events:
        log(events, START)
    assert list(followed.new_events()) == [START]


def test_background_work_that_has_ended_holds_no_reply_back():
    tasks = [{"id": "a", "status": "completed"}, {"id": "b", "status": "running"}]
    payload = json.dumps({"last_assistant_message": "Done", "background_tasks": tasks}).encode()

    assert len(signals.read("instance.1", payload, qwen.DETAILS["signal_keys"]).background) == 1
