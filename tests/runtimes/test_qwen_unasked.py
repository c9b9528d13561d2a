"""The hook that says what Qwen's rules cannot of the mesh's commands."""

import json
import subprocess
from pathlib import Path

import pytest

import mesh_core

HOOK = Path(mesh_core.__file__).parent / "fleet/hooks/qwen-unasked.bash"
FIRST_LINE = "mesh-reply --body-file - m1 'DONE: 好' <<'EOF'"
FORM = f'{FIRST_LINE}\n## Findings\n\n$(ls) `ls` it\'s "quoted" \\n\nEOFs\nEOF'


def verdict(event, tool_input, mode="default"):
    payload = {"permission_mode": mode, "tool_name": "run_shell_command", "tool_input": tool_input}
    text = json.dumps(payload, separators=(",", ":"), ensure_ascii=False)
    return subprocess.run(["bash", HOOK, event], input=text, capture_output=True, text=True, check=True).stdout


def is_allowed(**tool_input):
    return "allow" in verdict("PermissionRequest", tool_input)


def test_the_form_is_allowed_wherever_the_command_stands():
    assert is_allowed(command=FORM, description="Reply")
    assert is_allowed(description='A "reply"', is_background=False, command=f"{FORM}\n")


@pytest.mark.parametrize(
    "command",
    [
        "touch made",
        f"touch made; {FORM}",
        f"{FORM}\ntouch made",
        f"{FORM}\ntouch made <<'EOF'\nEOF",
        f"{FIRST_LINE}\nEOF\ntouch made\nEOF",
        FORM.replace("<<'EOF'", "<<'EOF' > made"),
        FORM.replace("<<'EOF'", "<<EOF"),
        FORM.replace("m1", "$(touch made)"),
        FORM.replace("m1", "m1\ntouch made"),
    ],
)
def test_nothing_else_is(command):
    assert not is_allowed(command=command)
    assert not is_allowed(description=FORM, other={"tool_input": {"command": FORM}}, command=command)


@pytest.mark.parametrize("more", ["> made", "$(touch made)", '"`touch made`"', '"it\'s" > made "it\'s"', "<(ls)"])
def test_a_redirection_or_a_substitution_asks_unless_nothing_does(more):
    assert '"ask"' in verdict("PreToolUse", {"command": f"mesh-status {more}"})
    assert not verdict("PreToolUse", {"command": f"mesh-status {more}"}, mode="yolo")


@pytest.mark.parametrize(
    "command", [FORM, "ls > made", "mesh-status 2>&1 | tail", "mesh-reply m1 'a -> `b`\n$(c)'", 'mesh-send pi "a > b"']
)
def test_quoted_text_and_other_commands_are_left_to_its_rules(command):
    assert not verdict("PreToolUse", {"command": command})
