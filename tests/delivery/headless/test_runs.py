import json
import re
import shutil
import sys
import tomllib
from contextlib import closing
from pathlib import Path

import pytest

from mesh_core.base import processes
from mesh_core.base.workspace import Workspace
from mesh_core.mail.store import MessageStore
from tests.delivery.headless.test_run_reply import recorded
from tests.support.waiting import wait_until


def headless(mesh, script=None, **settings):
    """`worker`: the claude stand-in, or else a shell script that gets the prompt on stdin."""
    if script:
        mesh.configure(runtimes={"script": {"launch_command": "sh", "headless_flags": ["-c", script]}})
    mesh.configure(headless={"worker": {"runtime": "script" if script else "claude", **settings}})


def started(mesh):
    return sorted(path.name.removeprefix("started-") for path in mesh.workspace.glob("started-*"))


GATED = 'id=$AGENT_MESH_RUN; echo $$ >>started-$id; until [ -e go-$id ]; do sleep 0.05; done; echo "result of $id"'


def test_a_run_needs_no_fleet_takes_its_prompt_as_data_and_its_output_is_the_reply(mesh):
    headless(mesh, "cat")
    text = "--help $(touch ran) `touch ran` {bin} 請"

    sent = mesh.send("worker", text, "--constraint", "be brief", "--wait")

    assert sent["status"] == "completed" and sent["reply"]["from"] == "worker"
    assert text in sent["reply"]["summary"] and "Constraint: be brief" in sent["reply"]["summary"]
    assert not (mesh.workspace / "ran").exists() and mesh.machine.sockets() == []
    assert mesh.agents()["worker"]["state"] == "idle"
    wait_until(lambda: not mesh.dispatcher_pid())


def test_a_run_is_told_its_true_folder(mesh):
    mesh.configure(runtimes={"script": {"launch_command": "printenv", "headless_flags": ["PWD"]}})
    mesh.configure(headless={"worker": {"runtime": "script"}})
    assert mesh.send("worker", "task", "--wait")["reply"]["summary"] == f"DONE: {mesh.workspace}"


def test_a_prompt_too_long_for_an_argument_points_to_its_note(mesh):
    mesh.configure(runtimes={"script": {"launch_command": "echo", "headless_flags": ["{prompt}"]}})
    mesh.configure(headless={"worker": {"runtime": "script"}})
    sent = mesh.send("worker", "big", "--body-file", "-", "--wait", stdin="x" * 200_000)
    assert sent["note"] in sent["reply"]["summary"]


@pytest.mark.parametrize(
    ("script", "words"),
    [
        ("echo out of credit >&2; exit 7", "status 7: out of credit"),
        ("echo slow >&2; sleep 600", "timed out after 1 s: slow"),
    ],
)
def test_an_error_or_a_time_out_is_a_fail_with_the_error_output(mesh, script, words):
    headless(mesh, script, timeout_seconds=1)
    summary = mesh.send("worker", "task", "--wait", code=1)["reply"]["summary"]
    assert summary.startswith("FAIL: ") and words in summary


def is_limited(mesh, message):
    events = map(json.loads, mesh.bus.read_text().splitlines())
    return any(event.get("limited") for event in events if event.get("id") == message["reply"]["id"])


@pytest.mark.parametrize(
    ("script", "status", "inferred"),
    [("echo FAIL: a bug", 1, False), ("echo fine", 0, True), ("kill -9 $PPID", 1, True)],
)
def test_a_stored_reply_says_whether_its_verdict_is_the_meshs(mesh, script, status, inferred):
    headless(mesh, script)

    reply = mesh.send("worker", "task", "--wait", code=status)["reply"]

    store = MessageStore(Workspace(str(mesh.workspace)))
    with closing(store.index):
        assert store.get(reply["id"]).inferred is inferred
    assert "inferred" not in reply


def test_a_denied_run_fails_and_names_the_table_to_change(mesh):
    headless(mesh)
    mesh.stage.on("task", say=recorded("claude-denied").output)

    reply = mesh.send("worker", "task", "--wait", code=1)["reply"]

    assert reply["summary"].startswith("FAIL: the run was denied Write")
    assert f"[headless.worker] in {mesh.machine.config_file}" in reply["summary"]
    assert "I made the file." in (mesh.workspace / reply["note"]).read_text()


@pytest.mark.parametrize("runtime", ["claude", "codex", "pi"])
def test_plain_text_serves_where_records_were_asked_for_and_a_fail_may_follow_a_warning(mesh, runtime):
    headless(mesh, runtime=runtime)
    mesh.stage.on("good", say="fine")
    mesh.stage.on("bad", say="Warning: a new version is out\nFAIL: red")

    assert mesh.send("worker", "good", "--wait")["reply"]["summary"] == "DONE: fine"
    assert mesh.send("worker", "bad", "--wait", code=1)["reply"]["summary"].startswith("FAIL: red")


@pytest.mark.parametrize(
    ("words", "limited"), [("You've hit your usage limit", True), ("SyntaxError in src/credit_card.py", False)]
)
def test_only_the_runtimes_own_sign_marks_a_reply_as_limited(mesh, words, limited):
    headless(mesh)
    mesh.stage.on("task", say=words, exit=1)
    assert is_limited(mesh, mesh.send("worker", "task", "--wait", code=1)) is limited


def test_the_documented_signs_work_for_a_custom_runtime(mesh):
    page = (Path(__file__).parents[3] / "docs/configuration.md").read_text(encoding="utf-8")
    [example] = re.findall(r"```toml\n(\[runtimes.acme.headless_output.*?)```", page, re.DOTALL)
    mesh.stage.install(mesh.bin / "acme")
    mesh.configure(runtimes={"acme": tomllib.loads(example)["runtimes"]["acme"] | {"headless_flags": ["once"]}})
    headless(mesh, runtime="acme")
    mesh.stage.on("first", say='{"type": "final", "message": {"text": "hello"}}')
    mesh.stage.on("second", say="acme: out of tokens", exit=1)

    assert mesh.send("worker", "first", "--wait")["reply"]["summary"] == "DONE: hello"
    assert is_limited(mesh, mesh.send("worker", "second", "--wait", code=1))


def test_codex_logs_its_sandboxs_refusals_beside_what_the_user_has_it_log(mesh):
    mesh.env["RUST_LOG"] = "mine=debug"
    headless(mesh, runtime="codex")
    mesh.stage.on("task", run='echo "$RUST_LOG" >logged')

    mesh.send("worker", "task", "--wait")

    assert (mesh.workspace / "logged").read_text() == "mine=debug,codex_sandboxing::violation=warn\n"


def test_a_long_answer_in_a_record_is_cut_to_the_limit(mesh):
    mesh.configure(limits={"body_bytes": 1000})
    headless(mesh)
    mesh.stage.on("task", say=recorded("claude-answer").output.replace("All is well.", "請" * 100_000))

    summary = mesh.send("worker", "task", "--wait")["reply"]["summary"]

    assert summary.startswith("DONE: 請") and "past limits.body_bytes" in summary and len(summary.encode()) <= 1000


@pytest.mark.parametrize(("say", "status"), [("fine", 0), ("You've hit your usage limit", 1)])
def test_a_run_that_an_earlier_release_started_is_collected(mesh, say, status):
    headless(mesh)
    mesh.stage.on("task", run="touch started-1; until [ -e go ]; do sleep 0.05; done", say=say, exit=status)
    sent = mesh.send("worker", "task")
    wait_until(lambda: started(mesh))
    [new_in_this_release] = mesh.home.rglob("asked.json")

    new_in_this_release.unlink()
    (mesh.workspace / "go").touch()

    message = mesh.json("wait", sent["id"], code=status)
    assert message["reply"]["summary"].endswith(f": {say}") and is_limited(mesh, message) is bool(status)


def test_the_limit_counts_runs_across_a_crash_and_none_is_repeated(mesh):
    headless(mesh, GATED, max_concurrent_runs=2)
    ids = [mesh.send("worker", f"task {n}")["id"] for n in range(7)]
    wait_until(lambda: len(started(mesh)) == 2)
    mesh.kill_dispatcher()
    wait_until(lambda: not mesh.dispatcher_pid())
    headless(mesh, max_concurrent_runs=3, runtime="script")

    mesh.json("dispatch", "--once")

    assert [mesh.show(message_id)["status"] for message_id in ids] == ["delivered"] * 3 + ["pending"] * 4
    assert mesh.agents()["worker"]["queued"] == 4
    for message_id in ids:
        (mesh.workspace / f"go-{message_id}").touch()
    answers = [message["reply"]["summary"] for message in mesh.json("wait", *ids)["messages"]]
    assert answers == [f"DONE: result of {message_id}" for message_id in ids]
    assert [len((mesh.workspace / f"started-{message_id}").read_text().split()) for message_id in ids] == [1] * 7


def test_cancel_ends_the_runs_whole_process_group(mesh):
    headless(mesh, "trap '' TERM; sleep 600 & echo $! >child.new; mv child.new child; wait")
    sent = mesh.send("worker", "task")
    wait_until((mesh.workspace / "child").exists)
    child = int((mesh.workspace / "child").read_text())

    mesh.json("cancel", sent["id"])

    wait_until(lambda: not processes.find(child))
    assert mesh.show(sent)["status"] == "cancelled"


def test_a_run_whose_runner_is_killed_fails_and_is_not_repeated(mesh):
    until_recorded = f'until [ -n "$(find {mesh.home} -name group.json)" ]; do sleep 0.05; done'
    headless(mesh, f"echo $$ >>runs; {until_recorded}; kill -9 $PPID; sleep 600")
    assert "cut off" in mesh.send("worker", "task", "--wait", code=1)["reply"]["summary"]
    [child] = (mesh.workspace / "runs").read_text().split()
    wait_until(lambda: not processes.find(int(child)))


def test_dispatch_once_does_a_bare_line_from_cron_and_a_later_one_collects_it(mesh):
    headless(mesh, "echo nightly")
    mesh.state.mkdir(parents=True)
    mesh.bus.write_text('{"from": "cron", "to": "worker", "task": "report"}\n')

    def answered():
        assert mesh.run("dispatch", "--once").out == "" and not mesh.dispatcher_pid()
        return mesh.json("inbox")["messages"]

    assert [(message["to"], message["summary"]) for message in wait_until(answered)] == [("cron", "DONE: nightly")]


def test_a_pane_agent_delegates_through_a_run_and_the_chain_goes_on(mesh):
    headless(mesh, "mesh-send --wait pi inner")
    mesh.stage.on("] inner", reply="DONE: 42")
    claude, _ = mesh.open("claude"), mesh.open("pi")

    sent = claude.run("mesh-send", "--json", "worker", "outer").json

    assert "42" in claude.wait_for_prompt("from worker]")
    [inner] = mesh.json("trace", sent["id"])["children"]
    assert inner["task_chain"] == ["claude-main", "worker", "pi-main"]


def test_a_changed_config_is_picked_up_and_a_broken_one_leaves_the_last_good_running(mesh):
    mesh.start_fleet()
    pid = wait_until(mesh.dispatcher_pid)
    headless(mesh, "echo one")
    assert mesh.send("worker", "task", "--wait")["reply"]["summary"] == "DONE: one"
    assert mesh.dispatcher_pid() == pid

    mesh.machine.config_file.write_text("[headless.worker\n")
    mesh.kill_dispatcher()

    assert mesh.send("worker", "task", "--wait")["reply"]["summary"] == "DONE: one"
    assert "config.toml: it is not valid TOML" in mesh.run("inbox").out


@pytest.mark.parametrize("isolation", [{"isolation": "bubblewrap"}, {"isolation": "podman", "image": "any"}])
def test_a_missing_isolation_tool_fails_the_run_and_nothing_runs_on_the_host(mesh, isolation):
    for name in ("sh", "ps", "git", "tmux", "agent-mesh"):
        (mesh.bin / name).symlink_to(shutil.which(name, path=mesh.env["PATH"]))
    mesh.env["PATH"] = str(mesh.bin)
    headless(mesh, ": >ran", **isolation)

    assert "is not on PATH" in mesh.send("worker", "task", "--wait", code=1)["reason"]
    assert not (mesh.workspace / "ran").exists()


@pytest.mark.skipif(sys.platform != "linux", reason="bubblewrap is for Linux only")
def test_under_bubblewrap_only_the_workspace_is_writable_and_only_named_variables_pass(mesh):
    mesh.env |= {"NAMED": "given", "UNNAMED": "secret"}
    mesh.start_fleet()
    outside = mesh.home / "outside"
    script = f"touch inside; touch {outside} 2>&1; echo $NAMED-$UNNAMED; tmux -S {mesh.socket} ls 2>&1; true"
    headless(mesh, script, isolation="bubblewrap", variables=["NAMED"])

    output = mesh.send("worker", "task", "--wait")["reply"]["summary"]

    assert "Read-only file system" in output and "given-\n" in output and "agents:" not in output
    assert (mesh.workspace / "inside").exists() and not outside.exists()


def test_a_run_that_fails_after_its_own_plain_reply_fails_the_request(mesh):
    mesh.configure(headless={"bot": {"runtime": "pi"}})
    mesh.stage.on("task", run='mesh-reply "$AGENT_MESH_RUN" "Working on it"', say="it broke", exit=1)

    sent = mesh.send("bot", "task")

    assert "it broke" in mesh.wait_for_status(sent, "failed")["reply"]["summary"]
    assert "Working on it" in mesh.run("show", sent["id"]).out
