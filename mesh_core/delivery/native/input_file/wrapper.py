"""Runs in the agent's place. It starts the plugin if the channel can work, and then becomes the agent."""

import os
import re
import signal
import subprocess
import sys
from collections.abc import Sequence
from pathlib import Path

from mesh_core.base.files import Folder, encode
from mesh_core.base.installation import own_module
from mesh_core.fleet.channel import WHY_UNUSED

INPUT, EVENTS = "input.jsonl", "events.jsonl"
_PLUGIN_MODULE = "mesh_core.delivery.native.input_file.plugin"
_FILE_FLAG = re.compile(r"--(input-?file|json-?(file|fd))(?==|$)", re.IGNORECASE)
_FILE_SETTING = re.compile(rb'^[^/\n]*"(inputFile|jsonFile)"\s*:\s*"[^"]', re.MULTILINE)


def main() -> None:
    path, *given = sys.argv[1:]
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    channel = Folder(path)
    channel.remove(WHY_UNUSED)
    ours = (f"--input-file={channel.path(INPUT)}", f"--json-file={channel.path(EVENTS)}")
    plain = [word for word in given if word not in ours]
    try:
        why = _why_not(plain) if set(ours) <= set(given) else "its version has no --input-file and --json-file"
        if not why:
            _start_plugin(channel)
    except OSError as error:
        why = str(error)
    if why:
        channel.write(WHY_UNUSED, encode(why))
    for ignored_by_python in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored_by_python, signal.SIG_DFL)
    os.execvp(given[0], plain if why else given)


def _why_not(command: Sequence[str]) -> str:
    """It has only one file of each kind, and the user's own comes first."""
    if flag := next(filter(None, map(_FILE_FLAG.match, command)), None):
        return f"it was given your own {flag[0]}"
    for folder in (os.environ.get("QWEN_HOME") or "~/.qwen", ".qwen"):
        settings = Path(folder, "settings.json").expanduser().absolute()
        if settings.is_file() and _FILE_SETTING.search(settings.read_bytes()):
            return f"{settings} sets your own dualOutput"
    return ""


def _start_plugin(channel: Folder) -> None:
    channel.write(INPUT, b"")
    channel.remove(EVENTS)
    subprocess.Popen(
        own_module(_PLUGIN_MODULE, channel.path(), str(os.getpid())),
        stdin=subprocess.DEVNULL,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        process_group=0,  # out of reach of the pane's Ctrl-C and Ctrl-Z
    )
