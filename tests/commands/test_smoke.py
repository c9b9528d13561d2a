def counts(report):
    return report["configured"], report["ok"], report["pending"]


def test_smoke_tops_up_the_default_fleet_once_and_sends_nothing(mesh):
    mesh.configure(default_fleet=["claude", "pi"])
    assert counts(mesh.json("smoke")) == (2, 2, 0)
    mesh.standin("pi-main").set(exit=0)

    quiet = mesh.run("smoke", "--quiet")

    assert (quiet.code, quiet.out, quiet.err) == (0, "", "")
    assert [(standin.start["name"], standin.typed) for standin in mesh.stage.all("pi")] == [("pi", [])] * 2
    assert len(mesh.stage.all("claude")) == 1


def test_a_default_runtime_that_is_not_installed_is_a_notice(mesh):
    mesh.configure(default_fleet=["gemini", "pi"])
    report = mesh.json("smoke")
    assert counts(report) == (1, 1, 0)
    assert "npm install -g @google/gemini-cli" in report["notices"][0]


def test_all_tops_up_every_installed_runtime(mesh):
    assert mesh.json("smoke", "--all")["notices"] == []
    assert set(mesh.agents()) == {"claude-main", "pi-main", "codex-cloud"}


def test_pending_mail_and_a_blocked_agent_are_unhealthy(mesh):
    codex = mesh.open("codex")
    codex.set(busy=True)
    mesh.send(codex, "later")
    assert counts(mesh.json("smoke", code=1)) == (1, 1, 1)
    assert counts(mesh.json("smoke", "--grace", "600")) == (1, 1, 0)

    codex.set(dialog="approval")
    loud = mesh.run("smoke", "--quiet", "--grace", "600")
    assert loud.code == 1 and "codex-cloud is blocked" in loud.out


def test_from_cron_agents_start_with_the_users_login_environment(mesh):
    mesh.open("codex")  # the user has been here once, from a terminal
    mesh.kill_server()
    mesh.configure(default_fleet=["pi"])
    with (mesh.home / ".zshrc").open("a") as profile:
        profile.write("echo Welcome; export AGENT_MESH_TEST_KEY=鑰匙\n")
    program = mesh.execute("sh", "-c", "command -v mesh-smoke").out.strip()
    cron = dict.fromkeys(mesh.env) | {key: mesh.env[key] for key in ("HOME", "TMUX_TMPDIR")}
    cron |= {"PATH": "/usr/bin:/bin", "SHELL": "/bin/sh", "LC_ALL": "C"}

    result = mesh.execute(program, "--quiet", "--workspace", mesh.workspace, cwd=mesh.home, env=cron)

    assert (result.code, result.out, result.err) == (0, "", "")
    pi = mesh.standin("pi-main")
    assert pi.start["env"]["AGENT_MESH_TEST_KEY"] == "鑰匙"
    mesh.send(pi, "請接手")
    pi.wait_for_prompt("請接手")
