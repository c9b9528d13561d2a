"""How a command is divided between a TUI and its server, and when it is left alone."""

import json
import shlex

import pytest

from mesh_core.delivery.native.app_server import added_folders, trust
from mesh_core.delivery.native.app_server.command import Unsupported, divide


def divided(command):
    return divide(shlex.split(command), "/s", "/project")


@pytest.mark.parametrize(
    ("given", "tui", "server"),
    [
        ("--no-daemon -c a=1", "-c a=1", "-c a=1"),
        ("-s read-only -anever --model=m --search", "-s read-only -anever --model=m --search", ""),
        (
            "--config=a=1 -cb=2 --enable x --yolo",
            "--config=a=1 -cb=2 --enable x --yolo",
            "--config=a=1 -cb=2 --enable x",
        ),
        ("-c a=1 resume ID", "-c a=1 resume ID", "-c a=1"),
        ("resume --last", "resume --last", ""),
        ("-m resume -s read-only 'fix the build'", "-m resume -s read-only 'fix the build'", ""),
    ],
)
def test_the_tui_keeps_every_flag_and_the_server_gets_the_settings(given, tui, server):
    commands = divided(f"node /bin/agent {given}")

    assert list(commands.tui) == shlex.split(f"node /bin/agent --remote unix:///s --cd /project {tui}")
    assert list(commands.server) == shlex.split(f"node /bin/agent app-server {server}")


def test_a_worktree_is_not_named_to_the_tui():
    assert divide(["agent"], "/s", "/tree", shares_trust=True).tui == ("agent", "--remote", "unix:///s")


def test_added_folders_are_taken_from_the_agents_own_folder():
    commands = divided("agent --add-dir ../lib -C web --add-dir=/state")

    assert commands.tui == ("agent", "--remote", "unix:///s", "--cd", "/project/web")
    assert commands.added_folders == ("/project/lib", "/state")


@pytest.mark.parametrize(
    ("given", "named"),
    [
        ("-p work", "-p"),
        ("--oss", "--oss"),
        ("--remote=ws://box:1", "--remote"),
        ("--a-later-flag", "--a-later-flag"),
        ("--search=no", "--search"),
        ("-m", "-m"),
        ("-- text", "--"),
        ("-m m agents", "agents"),
        ("-s read-only resume ID", "-s read-only"),
        ("--add-dir=/state fork --last", "--add-dir=/state"),
        ("-c sandbox_workspace_write.writable_roots=[]", "writable_roots"),
        ("-c sandbox_workspace_write.network_access=true resume ID", "network_access"),
    ],
)
def test_what_could_be_lost_is_named_and_refused(given, named):
    with pytest.raises(Unsupported, match=named):
        divided(f"agent {given}")


@pytest.mark.parametrize(
    ("method", "roots", "expected"),
    [
        ("thread/start", None, ["/project", "/state"]),
        ("thread/resume", None, ["/project", "/state"]),
        ("thread/start", [], []),
        ("thread/fork", ["/project"], ["/project"]),
        ("turn/start", None, None),
    ],
)
def test_added_folders_go_to_threads_that_name_no_roots(method, roots, expected):
    def request(roots):
        return {"id": 1, "method": method, "params": {"cwd": "/project", "runtimeWorkspaceRoots": roots}}

    assert json.loads(added_folders.put_into(json.dumps(request(roots)).encode(), ["/state"], "/")) == request(expected)


@pytest.mark.parametrize(
    ("config", "is_decided"),
    [
        ('[projects."ROOT"]\ntrust_level = "trusted"', True),
        ('[projects."ROOT/web"]\ntrust_level = "untrusted"', True),
        ('[projects."ROOT/docs"]\ntrust_level = "trusted"', False),
        ('[projects."ROOT"]', False),
        ("projects = 1", False),
        ("not TOML", False),
    ],
)
def test_trust_is_decided_for_a_folder_or_its_repository(tmp_path, config, is_decided):
    (tmp_path / ".git").mkdir()
    (tmp_path / ".git/HEAD").touch()
    (tmp_path / "config.toml").write_text(config.replace("ROOT", str(tmp_path)))

    assert trust.is_decided(str(tmp_path / "web"), {"CODEX_HOME": str(tmp_path)}) == is_decided
