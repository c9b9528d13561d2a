from tests.support.waiting import wait_until


def inbox(mesh):
    return mesh.json("inbox", "--keep")["messages"]


def test_a_wait_that_times_out_says_so_and_leaves_the_request_open(mesh):
    sent = mesh.send(mesh.open("pi"), "slow", "--wait", "--timeout", "0.2", code=3)
    assert sent["reply"] is None
    mesh.wait_for_status(sent, "delivered")


def test_a_wait_ends_early_when_the_receiver_is_blocked_limited_or_gone(mesh):
    codex = mesh.open("codex")
    sent = mesh.send(codex, "task")

    def waited(code):
        return mesh.json("wait", sent["id"], "--timeout", "3000", code=code)["reason"]

    codex.set(dialog="approval")
    assert "blocked" in waited(3)
    codex.set(dialog=None, limited=True)
    assert "limited" in waited(3)
    codex.set(exit=1)
    mesh.wait_for_status(sent, "failed")
    assert "exited" in waited(1)


def test_a_wait_is_not_ended_by_a_dialog_that_has_just_been_answered(mesh):
    codex = mesh.open("codex")
    codex.set(dialog="approval")
    mesh.stage.on("task", reply="DONE: 42")
    sent = mesh.send(codex, "task")
    assert "blocked" in mesh.json("wait", sent["id"], code=3)["reason"]
    mesh.stop_dispatching()  # so that the bus still has the hold when the wait begins

    codex.set(dialog=None)

    assert mesh.json("wait", sent["id"])["reply"]["summary"] == "DONE: 42"


def test_a_wait_is_not_ended_by_an_interruption_that_the_agent_has_just_gone_on_from(mesh):
    pi = mesh.open("pi")
    sent = mesh.wait_for_status(mesh.send(pi, "task"), "delivered")
    pi.set(busy=True)
    mesh.wait_for_state(pi, "busy")
    mesh.json("interrupt", "--from", "operator", pi.id)
    assert "interrupted" in mesh.json("wait", sent["id"], code=3)["reason"]
    mesh.stop_dispatching()
    pi.set(busy=True)

    waiter = mesh.spawn("mesh-wait", sent["id"])
    wait_until(lambda: waiter.poll() is not None or "interrupted" not in mesh.show(sent)["reason"])
    pi.run("mesh-reply", sent["id"], "DONE: 42")

    assert "DONE: 42" in waiter.stdout.read() and waiter.wait() == 0


def test_a_silent_receiver_is_reminded_once_and_then_its_sender_is_told(mesh):
    mesh.configure(remind_seconds=0.2)
    claude, codex = mesh.open("claude"), mesh.open("codex")
    mesh.stage.on("Reminder", say="I would rather not")
    sent = mesh.send(codex, "task", sender="claude-main")

    notice = claude.wait_for_prompt("unanswered")

    assert len(codex.prompts) == 2 and f"mesh-reply {sent['id']}" in codex.prompts[1]
    assert "I would rather not" in (mesh.workspace / notice.split("note: ")[1].split(" ")[0]).read_text()
    codex.run("mesh-reply", sent["id"], "DONE: late")
    claude.wait_for_prompt("DONE: late")
    assert (len(codex.prompts), len(claude.prompts)) == (2, 2)


def test_a_receiver_that_awaits_a_child_is_not_reminded(mesh):
    mesh.configure(remind_seconds=0.2)
    claude, _, pi = mesh.open("claude"), mesh.open("codex"), mesh.open("pi")
    mesh.stage.on("outer", forward=("codex", "inner"))
    mesh.stage.on("inner", then={"busy": True})
    mesh.send(claude, "outer")

    mesh.send(pi, "control")
    wait_until(lambda: any("unanswered" in message["summary"] for message in inbox(mesh)))

    assert len(claude.prompts) == 1


def test_a_dead_receivers_mail_fails_its_sender_is_told_and_resend_takes_it_all(mesh):
    claude, codex = mesh.open("claude"), mesh.open("codex")
    codex.set(busy=True)
    queued = [mesh.send(codex, f"task {n}", sender="claude-main") for n in (1, 2)]
    codex.set(exit=1)
    for message in queued:
        assert "exited" in claude.wait_for_prompt(f"{message['id']} to codex-cloud is failed")
    successor = mesh.open("codex")
    assert not successor.typed

    again = mesh.json("resend", "--orphaned")["messages"]

    assert [(message["from"], message["summary"]) for message in again] == [
        ("claude-main", "task 1"),
        ("claude-main", "task 2"),
    ]
    assert mesh.json("resend", "--orphaned")["messages"] == []
    successor.wait_for_prompt("task 2")


def test_the_answer_for_a_dead_sender_goes_to_operator_not_to_its_namesake(mesh):
    claude, codex = mesh.open("claude"), mesh.open("codex")
    sent = mesh.send(codex, "task", sender="claude-main")
    claude.set(exit=0)
    namesake = mesh.open("claude")

    codex.run("mesh-reply", sent["id"], "DONE: for whom")

    assert [message["summary"] for message in mesh.json("inbox")["messages"]] == ["DONE: for whom"]
    assert inbox(mesh) == [] and not namesake.typed


def test_manual_text_waits_through_a_crash_until_a_person_submits_it(mesh):
    codex = mesh.open("codex")
    sent = mesh.send(codex, "from a web page", "--manual")
    assert sent["status"] == "notified" and "untrusted:" in (mesh.workspace / sent["note"]).read_text()

    mesh.kill_dispatcher()
    behind = mesh.send(codex, "next", "--no-reply")
    assert behind["status"] == "pending" and codex.prompts == []
    mesh.tmux("send-keys", "-t", codex.pane, "Enter")

    mesh.wait_for_status(behind, "delivered")
    assert mesh.show(sent)["status"] == "delivered" and len(codex.prompts) == 2


def test_manual_text_that_a_person_discards_is_cancelled(mesh):
    codex = mesh.open("codex")
    sent = mesh.send(codex, "from a web page", "--manual")
    codex.set(draft="")
    assert "discarded" in mesh.wait_for_status(sent, "cancelled")["reason"]
    assert codex.prompts == []


def test_the_rate_limit_binds_agents_but_not_the_operator_and_the_queue_has_a_limit(mesh):
    mesh.configure(limits={"messages_per_minute": 2, "queue": 5})
    mesh.open("claude")
    codex = mesh.open("codex")
    codex.set(busy=True)

    from_claude = [mesh.send(codex, "a", sender="claude-main", code=None) for _ in range(3)]
    from_operator = [mesh.send(codex, "b", code=None) for _ in range(4)]

    assert [message["status"] for message in from_claude] == ["pending", "pending", "failed"]
    assert [message["status"] for message in from_operator] == ["pending", "pending", "pending", "failed"]
    assert "messages_per_minute" in from_claude[-1]["reason"] and "limits.queue" in from_operator[-1]["reason"]


def test_holds_and_the_operators_mail_show_in_the_status_line(mesh):
    codex = mesh.open("codex")
    codex.set(draft="mine")
    held = mesh.send(codex, "task", "--no-reply")
    codex.run("mesh-send", "--no-reply", "operator", "look")

    mesh.attach(width=160).wait_for("codex-cloud draft, 1 held; 1 in mesh-inbox")

    mesh.json("cancel", held["id"])
    mesh.json("inbox")
    wait_until(lambda: "mesh" not in mesh.format(codex.pane, "#{@mesh_status}"))


def test_a_second_resend_is_refused_while_the_first_is_queued(mesh):
    pi = mesh.open("pi")
    pi.set(busy=True)
    withdrawn = mesh.json("cancel", mesh.send(pi, "once")["id"])["id"]

    copy = mesh.json("resend", withdrawn)["id"]

    assert copy in mesh.json("resend", withdrawn, code=1)["error"]
