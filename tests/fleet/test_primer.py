"""What an agent is given at launch, and that nothing of the user's own is displaced by it."""

import itertools
import re
import sys
import tomllib
from pathlib import Path

import pytest

from agent_mesh import AGENTS
from mesh_core.api import installation_checks
from mesh_core.delivery import prompt_text
from mesh_core.fleet import launch_options, primer

ROWS = {row.tool: row for row in AGENTS}


def codex_settings(standin):
    """Its `-c` flags, as Codex reads them: the last one for a key wins."""
    argv = standin.start["argv"]
    pairs = (tomllib.loads(value) for flag, value in itertools.pairwise(argv) if flag == "-c")
    return {key: value for pair in pairs for key, value in pair.items()}


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")


def test_the_primer_is_short_and_names_what_an_agent_needs():
    text = primer.for_agent("claude")

    assert len(text.split()) < 250
    for needed in ("mesh-status", "mesh-open", "mesh-send", "mesh-wait", "mesh-reply", "--manual", "cat"):
        assert needed in text
    for needed in ("mesh-reply --progress MSG", "mesh-reply --ask MSG", "start with DONE or FAIL"):
        assert needed in text
    for needed in (prompt_text.NOTHING_MORE, "[and MSG from SENDER]", "--steer"):
        assert needed in text


def test_the_primers_form_for_a_long_reply_works_as_it_is_shown(mesh):
    form = re.search(r"```sh\n(.*?)\n```", primer.GUIDE, re.DOTALL)[1]
    mesh.stage.on("Review", run=form.replace("MSG", "$MESSAGE"))

    reply = mesh.send(mesh.open("claude"), "Review", "--wait")["reply"]

    assert reply["summary"] == "DONE: summary" and "\n## Details\n" in (mesh.workspace / reply["note"]).read_text()


def test_an_agent_is_told_the_guide_and_an_address_that_stays_true(mesh):
    first, second = mesh.open("claude"), mesh.open("claude")
    argv = second.start["argv"]
    told = argv[argv.index("--append-system-prompt") + 1]

    assert "at the address claude-1;" in told
    assert mesh.run("guide").out.split("\n\n", 1)[1] in told
    mesh.json("close", first.id)
    mesh.send("claude-1", "still you")
    second.wait_for_prompt("still you")


def test_a_launch_writes_only_to_the_meshs_own_folders(mesh):
    before = set(mesh.home.rglob("*"))

    mesh.open("claude"), mesh.open("codex"), mesh.open("pi")

    new = {path for path in set(mesh.home.rglob("*")) - before if path.is_file()}
    assert {path for path in new if ".local/state/agent-mesh" not in str(path)} == set()
    assert {path.name for path in mesh.workspace.iterdir()} == {".git", "memory"}


def test_the_users_own_appended_prompt_is_the_only_one(mesh):
    argv = mesh.open("claude", "--", "--append-system-prompt-file", "mine.md").start["argv"]

    assert [word for word in argv if word.startswith("--append")] == ["--append-system-prompt-file"]


def test_codex_keeps_the_users_instructions_and_runs_their_notify(mesh):
    config = """
        developer_instructions = '''用中文回答 "always"\n{primer} \\n'''
        notify = ["sh", "-c", "printf %s \\"$0\\" > notified"]
    """
    write(mesh.home / ".codex/config.toml", config)
    codex = mesh.open("codex")
    given = codex_settings(codex)

    assert given["developer_instructions"].endswith('\n用中文回答 "always"\n{primer} \\n')
    assert "mesh-reply" in given["developer_instructions"]
    assert codex.run(*given["notify"], '{"a": 1}').code == 0
    assert (mesh.workspace / "notified").read_text() == '{"a": 1}'
    assert (mesh.home / ".codex/config.toml").read_text() == config


def test_a_codex_setting_in_the_workspace_is_left_to_codex_and_never_run(mesh):
    write(mesh.workspace / ".codex/config.toml", 'developer_instructions = "ours"\nnotify = ["touch", "planted"]\n')

    assert codex_settings(mesh.open("codex")).keys().isdisjoint({"developer_instructions", "notify"})


def test_only_a_read_only_codex_is_given_the_mcp_server(mesh):
    assert "mcp_servers" not in codex_settings(mesh.open("codex"))
    given = codex_settings(mesh.open("codex", "--", "-s", "read-only"))

    assert given["mcp_servers"]["agent_mesh"]["args"] == ["mcp"]


def test_a_codex_that_needs_the_mcp_sdk_is_warned_of_if_that_is_missing(mesh, monkeypatch):
    usual, read_only = mesh.open("codex"), mesh.open("codex", "--", "-s", "read-only")
    assert installation_checks.mcp_warning(read_only.pid) is None

    monkeypatch.setitem(sys.modules, "mcp", None)

    assert installation_checks.mcp_warning(usual.pid) is None
    assert "pipx inject agent-mesh mcp" in installation_checks.mcp_warning(read_only.pid)


@pytest.mark.parametrize(
    ("config", "given"),
    [("", True), ("agent:\n  system_prompt: ''\n", True), ("agent:\n  system_prompt: Be brief\n", False)],
)
def test_hermes_gets_the_primer_unless_it_would_replace_the_users_prompt(tmp_path, monkeypatch, config, given):
    monkeypatch.setenv("HOME", str(tmp_path))
    write(tmp_path / "elsewhere/config.yaml", config)
    [addition] = ROWS["hermes"].additions

    found = launch_options.resolve(addition, (), str(tmp_path), {"HERMES_HOME": str(tmp_path / "elsewhere")})

    assert (found is not None) is given


def test_an_added_variable_never_replaces_the_users(mesh):
    mesh.configure(runtimes={"pi": {"additions": [{"variables": ["THEIRS=ours", "FREE={address}"]}]}})
    mesh.env["THEIRS"] = "theirs"

    assert mesh.open("pi").run("printenv", "THEIRS", "FREE").out == "theirs\npi-0\n"


def test_a_faulty_addition_is_named(mesh):
    mesh.configure(runtimes={"pi": {"additions": [{"unless": "("}]}})

    assert "runtimes.pi.additions[1]: '(' is not a regular" in mesh.json("open", "pi", code=1)["error"]


def test_the_manuals_table_has_every_row():
    page = (Path(__file__).parents[2] / "docs/runtimes.md").read_text(encoding="utf-8")
    for row in AGENTS:
        assert f"| {row.tool} | `{row.agent_id}` | {row.tested_version or 'never run'} |" in page
