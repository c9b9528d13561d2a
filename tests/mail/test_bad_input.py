import json

import pytest

SEND = ("send", "--from", "operator")


@pytest.mark.parametrize(
    ("words", "code", "fix"),
    [
        (("open", "codx"), 1, "Did you mean codex?"),
        (("sned",), 2, "Did you mean send?"),
        ((*SEND, "pi", "  "), 2, "empty"),
        ((*SEND, "pi"), 2, "usage: mesh-send"),
        ((*SEND, "--to", "pi", "--summary", "a", "--timeout", "soon"), 2, "number of seconds"),
        ((*SEND, "--body-file", "nowhere.md", "pi", "a"), 1, "nowhere.md"),
        ((*SEND, "--body-file", "/dev/zero", "pi", "a"), 1, "limits.body_bytes"),
        (("show", "m12345678"), 1, "agent-mesh log"),
        (("wait", "../../x"), 1, "no message"),
        (("discover",), 4, "Start it with ta"),
        (("discover", "--workspace", "nowhere"), 2, "not a folder"),
        (("explain", "/dev/null"), 1, "agent-mesh capture"),
        (("log", "--since", "yesterday"), 2, "2h"),
    ],
)
def test_bad_input_gets_one_error_that_names_the_fix(mesh, words, code, fix):
    plain = mesh.run(*words)
    assert (plain.code, plain.out) == (code, "") and fix in plain.err
    assert fix in mesh.run("--json", *words).json["error"]
    assert not (mesh.workspace / "memory/handoff").exists()


def test_a_send_to_oneself_is_refused(mesh):
    pi = mesh.open("pi")
    assert "is the sender" in pi.run("mesh-send", "pi", "talk to myself").err
    assert not pi.typed


def test_without_tmux_the_error_says_how_to_get_it(mesh):
    program = mesh.execute("sh", "-c", "command -v mesh-open").out.strip()
    result = mesh.execute(program, "pi", env={"PATH": str(mesh.bin)})
    assert result.code == 4 and "install tmux" in result.err


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ("default_fleet = [", "not valid TOML"),
        ('default_feet = ["pi"]', "default_feet is not a known key. Did you mean default_fleet?"),
        ('default_fleet = "pi"', "default_fleet must be a list"),
        ('default_fleet = ["clod"]', "default_fleet: there is no runtime 'clod'"),
        ("[limits]\nhops = 0", "limits: hops must be more than 0"),
        ("[agents.pi]\nheartbeat_seconds = 1", "agents.pi: heartbeat_seconds must be 5 or more"),
        ("[headless.r]\nmax_concurrent_runs = 2", "headless.r.runtime is missing"),
        ('[headless.pi]\nruntime = "pi"', "already an address"),
        ('[headless.r]\nruntime = "pi"\nisolation = "docker"', "image"),
        ('[schedules.s]\ncron = "61 * * * *"\nto = "pi"\nmessage = "m"', "schedules.s: cron"),
        ('[schedules.s]\ncron = "* * * * *"\nto = "pi"\nmessage = "m"\ntimezone = "Mars"', "Asia/Taipei"),
        ('[runtimes.x]\nwindow_name = "Codex"', "runtimes.x.window_name"),
    ],
)
def test_a_config_error_names_the_file_the_key_and_the_fix(mesh, config, words):
    mesh.machine.config_file.write_text(config)
    error = mesh.json("discover", code=1)["error"]
    assert error.startswith(str(mesh.machine.config_file)) and words in error


def test_files_saved_on_windows_read_as_clean_ones(mesh):
    mesh.machine.config_file.write_bytes('\ufeffdefault_fleet = ["pi"]\r\n# 預設\r\n'.encode())
    (mesh.workspace / "body.md").write_bytes("\ufeff第一行\r\ntwo\r\n".encode())
    (mesh.workspace / "wide.md").write_bytes("第一行".encode("utf-16"))
    mesh.start_fleet()

    sent = mesh.send("pi", "task", "--body-file", "body.md")

    assert (mesh.workspace / sent["note"]).read_bytes().endswith("\ntask\n\n第一行\ntwo\n".encode())
    assert "Save it as UTF-8" in mesh.send("pi", "task", "--body-file", "wide.md", code=1)["error"]


def test_a_body_of_exactly_the_limit_arrives_whole_from_stdin(mesh):
    sent = mesh.send(mesh.open("pi"), "big", "--body-file", "-", stdin="x" * (8 << 20))
    assert (mesh.workspace / sent["note"]).read_text().endswith("\n" + "x" * (8 << 20) + "\n")


def test_a_refused_bare_line_is_resent_whole_or_not_at_all(mesh):
    mesh.configure(limits={"body_bytes": 5000})
    mesh.json("log")
    lines = [{"task": "x" * 3000 + " END", "payload": {"file": "q3.md"}}, {"task": "big", "payload": "x" * 5001}]
    mesh.bus.write_text("".join(json.dumps({"from": "cron", "to": "nobody"} | line) + "\n" for line in lines))
    mesh.json("dispatch", "--once")
    whole, too_large = (message["id"] for message in mesh.json("log", "--status=failed")["messages"])

    copy = mesh.json("resend", whole, "--to=operator")

    note = (mesh.workspace / copy["note"]).read_text()
    assert lines[0]["task"] in note and '"file": "q3.md"' in note
    assert "limits.body_bytes" in mesh.json("resend", too_large, "--to=operator", code=1)["error"]
    assert "Its line is kept on the bus" in mesh.run("show", too_large).out
