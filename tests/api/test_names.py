"""A name means the same in any letter case, and as a window's name."""


def receivers(sent):
    return [message["to"] for message in sent["messages"]]


def test_all_in_any_case_leaves_out_the_sender_by_any_of_its_names(mesh):
    codex, pi = mesh.open("codex"), mesh.open("pi")

    for sender in ("CODEX-cloud", "codex", mesh.agents()[codex.id]["window"]):
        assert receivers(mesh.send("ALL", "hello", "--no-reply", sender=sender)) == [pi.id]


def test_a_receiver_that_is_spelled_twice_gets_one_message(mesh):
    codex = mesh.open("codex")

    assert receivers(mesh.send("codex,CODEX", "hello", "--no-reply")) == [codex.id]


def test_the_log_finds_an_agent_and_an_outside_sender(mesh):
    codex = mesh.open("codex")
    to_codex, from_cron = mesh.send(codex, "one")["id"], mesh.send("operator", "two", sender="cron")["id"]

    def logged(name):
        return [message["id"] for message in mesh.json("log", "--agent", name)["messages"]]

    assert logged("Codex-Cloud") == logged("codex") == logged(mesh.agents()[codex.id]["window"]) == [to_codex]
    assert logged("CRON") == [from_cron]
    assert logged("nobody") == []


def test_a_windows_name_serves_to_look_at_an_agent_to_claim_and_to_close(mesh):
    codex = mesh.open("codex")
    window = mesh.agents()[codex.id]["window"].upper()
    mesh.json("task", "run", "-", stdin='{"steps": [{"id": "a", "action": "Do it", "to": "anyone"}]}')

    assert mesh.json("peek", window)["id"] == codex.id
    assert mesh.json("capture", window)["runtime"] == "codex"
    assert mesh.json("explain", window)[0]["state"] == "idle"
    assert mesh.json("task", "claim", "--from", window)["agent"] == codex.id
    assert mesh.json("close", window, "--force")["id"] == codex.id
