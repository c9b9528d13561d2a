import json

from tests.support.waiting import wait_until


def append(mesh, data):
    mesh.state.mkdir(parents=True, exist_ok=True)
    with mesh.bus.open("ab") as bus:
        bus.write(data if isinstance(data, bytes) else json.dumps(data).encode() + b"\n")


def test_the_envelope_is_in_the_bus_line_and_the_note(mesh):
    flags = (
        "--context",
        "第二階段\n---\nto: x",
        "--constraint",
        "no deps",
        "--constraint",
        "-O2",
        "--expected-output",
        "a diff",
    )
    sent = mesh.send(mesh.open("codex"), "task", *flags)

    envelope = {
        "context": "第二階段\n---\nto: x",
        "constraints": ["no deps", "-O2"],
        "expected_output": "a diff",
        "task_chain": ["operator", "codex-cloud"],
        "delegation_depth": 1,
    }
    assert any(envelope.items() <= event.items() for event in mesh.bus_events())
    rows = (mesh.workspace / sent["note"]).read_text().split("\n---\n")[0].split("\n")[2:]
    front = {key: json.loads(value) for key, value in (row.split(": ", 1) for row in rows)}
    assert envelope.items() <= front.items() and front["to"] == "codex-cloud"


def test_two_agents_that_forward_for_ever_stop_at_five_hops(mesh):
    claude, _ = mesh.open("claude"), mesh.open("codex")
    mesh.stage.on("pass it on", who="claude", forward=("codex", "pass it on"))
    mesh.stage.on("pass it on", who="codex", forward=("claude", "pass it on"))
    first = mesh.send(claude, "pass it on")

    [refused] = wait_until(lambda: mesh.json("log", "--status", "failed")["messages"])

    assert (
        "operator → claude-main → codex-cloud → claude-main → codex-cloud → claude-main → codex-cloud"
        in refused["reason"]
    )
    node, depths = mesh.json("trace", first["id"]), []
    while node:
        depths.append(node["depth"])
        node = next(iter(node["children"]), None)
    assert depths == [1, 2, 3, 4, 5]
    assert sum(len(standin.prompts) for standin in mesh.stage.all()) == 5


def test_a_sender_cannot_reset_its_depth_but_may_choose_among_its_open_requests(mesh):
    claude, codex, _ = mesh.open("claude"), mesh.open("codex"), mesh.open("pi")
    shallow, outer = mesh.send(codex, "shallow"), mesh.send(claude, "outer")
    deep = claude.run("mesh-send", "--json", "codex", "deep").json

    def sent(*flags):
        return codex.run("mesh-send", "--json", *flags, "pi", "part").json

    assert (sent()["parent"], sent("--from", "operator")["depth"]) == (deep["id"], 3)
    assert sent("--parent", shallow["id"])["depth"] == 2
    assert sent("--parent", outer["id"])["status"] == "failed"
    drawn = mesh.run("trace", deep["id"]).out
    assert drawn.startswith("operator → claude-main") and "\n├── claude-main → codex-cloud" in drawn


def test_a_bare_line_is_delivered_unannounced_and_answered_in_reverse(mesh):
    codex = mesh.open("codex")
    mesh.stage.on("summarize-report", run='cp "$NOTE" seen.md', reply="DONE: short")
    line = {"from": "agent-a", "to": "codex-cloud", "task": "summarize-report", "payload": {"file": "報告.md"}, "ts": 5}

    append(mesh, {"from": "agent-a", "task": "no receiver"})
    unusable = len(mesh.bus_events())
    append(mesh, json.dumps(line).encode())  # as `printf` leaves it, with no newline

    reverse = {"from": "codex-cloud", "to": "agent-a", "summary": "DONE: short"}
    wait_until(lambda: any(reverse.items() <= event.items() for event in mesh.bus_events()))
    assert '"file": "報告.md"' in (mesh.workspace / "seen.md").read_text()
    assert [line["line"] for line in mesh.json("log")["skipped_lines"]] == [unusable]
    assert f"Skipped line {unusable} " in mesh.run("inbox").out
    assert len(codex.prompts) == 1


def test_an_agent_with_a_slow_heartbeat_gets_bare_lines_at_its_beat_and_sends_at_once(mesh):
    mesh.configure(agents={"codex": {"heartbeat_seconds": 3600}})
    codex, pi = mesh.open("codex"), mesh.open("pi")
    append(mesh, {"from": "cron", "to": "codex-cloud", "task": "at leisure"})
    append(mesh, {"from": "cron", "to": "pi", "task": "soon"})

    pi.wait_for_prompt("soon")
    assert mesh.send(codex, "now")["status"] == "delivered" and len(codex.prompts) == 1

    mesh.configure(agents={"codex": {"heartbeat_seconds": 5}})
    codex.wait_for_prompt("at leisure")


def test_unchanged_polls_do_not_grow_the_bus(mesh):
    codex, pi = mesh.open("codex"), mesh.open("pi")
    codex.set(busy=True)
    held = mesh.send(codex, "wait")
    for _ in range(3):
        mesh.send(pi, "each of these is a look at the whole fleet", "--no-reply")
    assert [e["event"] for e in mesh.bus_events() if e["id"] == held["id"]] == ["message", "accepted", "held"]
