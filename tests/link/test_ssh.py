"""Links over a real ssh and sshd. What a link carries, and how, is tested between projects on one machine."""

from tests.support.hosts import Host
from tests.support.waiting import wait_until


def wait_for_reason(mesh, message, text):
    wait_until(lambda: text in mesh.show(message)["reason"], f"{text!r} in the reason of {message}")
    return mesh.show(message)


def times_given(standin, text):
    return sum(prompt.count(text) for prompt in standin.prompts)


def flush(mesh, standin, address):
    """A link and a queue keep order, so any repeat has arrived before this does."""
    mesh.send(address, "That is all", "--no-reply")
    standin.wait_for_prompt("That is all")


def test_an_agent_asks_one_on_another_machine_and_gets_the_answer(mesh, box):
    claude, codex = mesh.open("claude"), box.open("codex")
    box.stage.on("Run the tests", run='cat "$NOTE"', reply="DONE: 全部通過")

    sent = claude.run("mesh-send", "--json", "codex@box", "Run the tests", "--body", "$(touch ran) 'only' here").json

    assert "from codex-cloud@box] DONE: 全部通過" in claude.wait_for_prompt("DONE")
    assert "from claude-main@laptop] Run the tests" in codex.prompts[0]
    assert "$(touch ran) 'only' here" in codex.events("ran")[0]["out"]
    assert mesh.show(sent)["status"] == "completed"
    assert len(box.ssh.dials()) == 1


def test_a_fleet_and_an_agent_are_started_there_with_the_login_shells_variables(mesh, box):
    for name in (".profile", ".zprofile"):  # the shell is that of the account that runs the tests
        with (box.home / name).open("a") as profile:
            profile.write("export FROM_THE_LOGIN_SHELL=yes\n")
    box.stage.on("Hello", reply="DONE: hello")
    assert mesh.execute("ssh", "box", "command -v codex").code == 1

    assert mesh.json("open", "codex@box")["id"] == "codex-cloud@box"

    [codex] = box.stage.all()
    assert codex.run("printenv", "FROM_THE_LOGIN_SHELL").out == "yes\n"
    assert codex.start["cwd"] == str(box.workspace)
    assert mesh.send("codex@box", "Hello", "--wait")["reply"]["summary"] == "DONE: hello"


def test_a_shell_that_prints_before_the_greeting_does_no_harm(mesh, box):
    codex = box.open("codex")
    with (box.home / ".zshenv").open("a") as script:
        script.write("""echo 'Welcome!'; echo '{"type": "hello"}'; echo oops >&2; printf '\\377 no newline'\n""")

    mesh.send("codex@box", "Hello", "--no-reply")

    codex.wait_for_prompt("Hello")
    assert len(box.ssh.dials()) == 1


def test_mail_is_held_with_the_error_of_ssh_and_arrives_once_when_that_is_mended(mesh, box):
    codex = box.open("codex")
    box.ssh.change_host_key()
    first = mesh.send("codex@box", "First", "--no-reply")
    assert wait_for_reason(mesh, first, "Host key verification failed")["status"] == "pending"

    box.ssh.refuse_key()
    box.ssh.know_host_key()
    assert "ssh-copy-id box" in wait_for_reason(mesh, first, "Permission denied (publickey)")["reason"]

    box.ssh.cut()
    box.ssh.allow_key()
    second = mesh.send("codex@box", "Second", "--no-reply")
    assert "box is unreachable since" in wait_for_reason(mesh, first, "Connection closed")["reason"]
    assert codex.prompts == []

    box.ssh.restore()
    flush(mesh, codex, "codex@box")
    assert [times_given(codex, text) for text in ("First", "Second")] == [1, 1]
    mesh.wait_for_status(second, "delivered")


def test_a_link_that_is_killed_comes_back_for_the_answer(mesh, box):
    claude, codex = mesh.open("claude"), box.open("codex")
    box.stage.on("Build", run="until [ -e built ]; do sleep 0.05; done", reply="DONE: built")
    sent = claude.run("mesh-send", "--json", "codex@box", "Build").json
    codex.wait_for_prompt("Build")

    assert box.ssh.kill() == 1
    (box.workspace / "built").touch()

    mesh.wait_for_status(sent, "completed")
    flush(mesh, codex, "codex@box")
    flush(mesh, claude, claude)
    assert (times_given(codex, "] Build"), times_given(claude, "DONE: built")) == (1, 1)


def test_a_frozen_link_is_given_up_and_what_lay_in_it_arrives_once(mesh, box):
    mesh.configure(remotes={"box": {"timeout_seconds": 3}})
    codex = box.open("codex")
    mesh.wait_for_status(mesh.send("codex@box", "Before", "--no-reply"), "delivered")

    box.ssh.freeze()
    dials = len(box.ssh.dials())
    message = mesh.send("codex@box", "Meanwhile", "--no-reply", "--timeout=2")
    wait_until(lambda: len(box.ssh.dials()) > dials)
    assert mesh.show(message)["status"] == "pending"
    box.ssh.thaw()

    mesh.wait_for_status(message, "delivered")
    flush(mesh, codex, "codex@box")
    assert times_given(codex, "Meanwhile") == 1


def test_a_frozen_remote_delays_neither_another_nor_local_mail(mesh, box):
    mesh.configure(remotes={"box": {"timeout_seconds": 600}})
    gpu = Host(mesh, "gpu")
    frozen, other, local = box.open("codex"), gpu.open("codex"), mesh.open("codex")
    mesh.wait_for_status(mesh.send("codex@box", "Before", "--no-reply"), "delivered")
    box.ssh.freeze()
    body = "more than any pipe holds\n" * 200_000
    stuck = mesh.send("codex@box", "Stuck", "--no-reply", "--body-file=-", "--timeout=2", stdin=body)

    for address, standin in (("codex@gpu", other), ("codex", local)):
        flush(mesh, standin, address)

    assert len(box.ssh.dials()) == 1, "they went while the frozen link was still waited for"
    assert times_given(frozen, "Stuck") == 0
    box.ssh.thaw()
    mesh.wait_for_status(stuck, "delivered")


def test_a_forced_command_fixes_the_callers_name_and_whom_it_may_ask(mesh, box):
    box.force_link("--remote", "contractor", "--accept", "codex")
    codex, claude = box.open("codex"), box.open("claude")

    allowed, refused = mesh.send("codex@box", "Hello"), mesh.send("claude@box", "Hello", code=None)

    assert "from operator@contractor] Hello" in codex.wait_for_prompt("Hello")
    mesh.wait_for_status(allowed, "delivered")
    assert "contractor" in mesh.wait_for_status(refused, "failed")["reason"]
    assert mesh.run("open", "pi@box").code != 0
    assert (claude.typed, box.stage.all("pi")) == ([], [])


def test_the_dialled_side_may_ask_back_only_whom_the_dialler_accepts(mesh, box):
    claude, pi, codex = mesh.open("claude"), mesh.open("pi"), box.open("codex")
    mesh.stage.on("Which port", reply="DONE: 8080")
    mesh.wait_for_status(mesh.send("codex@box", "Hello", "--no-reply"), "delivered")

    def ask_back(address, summary):
        return codex.run("mesh-send", "--json", address, summary).json

    assert "accept" in box.wait_for_status(ask_back("claude@laptop", "Unasked"), "failed")["reason"]

    mesh.configure(remotes={"box": {"accept": ["claude"]}})
    wait_until(lambda: len(box.ssh.dials()) == 2)
    box.wait_for_status(ask_back("pi@laptop", "Unasked"), "failed")
    ask_back("claude@laptop", "Which port?")

    assert "from claude-main@laptop] DONE: 8080" in codex.wait_for_prompt("8080")
    assert (len(claude.prompts), pi.typed) == (1, [])
