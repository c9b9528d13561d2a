"""Starting a tmux server for a fleet. It reads the user's tmux.conf, less what would end the fleet or copy it."""

import os
import re

from mesh_core.base import system
from mesh_core.base.files import encode
from mesh_core.base.tmux import command, literal
from mesh_core.base.workspace import user_folder
from mesh_core.fleet.fleet import Fleet

_FIRST = "tmux.conf"  # in the state folder
# tmux-continuum starts to restore as the user's file loads it, but only into a server that is younger than this.
_BEFORE_THEIRS = {"@continuum-restore-max-delay": "0"}
_AFTER_THEIRS = {
    "exit-unattached": "off",
    "@continuum-restore": "off",
    "@continuum-save-interval": "0",
    "@resurrect-dir": os.devnull,  # nothing can be saved there, and nothing found
}
_HOOK = "after-set-option[77]"  # the user's own hooks count from 0
_RESURRECT_KEY = re.compile(r"^bind-key +(?:-r +)?-T (\S+) +(\S+) +run-shell .*resurrect/scripts/", re.MULTILINE)


def config_flags(fleet: Fleet) -> list[str]:
    """With -f, tmux reads only the files that it is given. So: ours, and then those that it would have read."""
    private = fleet.workspace.private
    private.write_if_different(_FIRST, encode("".join(f"{line}\n" for line in _set(_BEFORE_THEIRS))))
    prefix = os.path.dirname(os.path.dirname(fleet.tmux.program))
    usual = (
        "/etc/tmux.conf",
        os.path.join(prefix, "etc/tmux.conf"),  # as with Homebrew
        os.path.expanduser("~/.tmux.conf"),
        os.path.join(user_folder("XDG_CONFIG_HOME", "~/.config"), "tmux/tmux.conf"),
        os.path.expanduser("~/.config/tmux/tmux.conf"),
    )
    theirs = dict.fromkeys(system.real_path(path) for path in usual if os.path.isfile(path))
    return [f"-f{path}" for path in (private.path(_FIRST), *theirs)]


def first_commands() -> list[tuple[str, ...]]:
    """For the very command that makes the session: once that has ended, it may be too late."""
    return [("set-option", "-g", name, value) for name, value in _AFTER_THEIRS.items()]


def keep_options(fleet: Fleet) -> None:
    """Many reload their tmux.conf by a key, so a hook undoes that."""
    now = "|".join(f"#{{{name}}}" for name in _AFTER_THEIRS)
    wanted = "|".join("0" if name == "exit-unattached" else value for name, value in _AFTER_THEIRS.items())
    put_back = command("if-shell", "-F", f"#{{!=:{now},{literal(wanted)}}}", " ; ".join(_set(_AFTER_THEIRS)))
    keys = _RESURRECT_KEY.findall(fleet.tmux.run(command("list-keys")))
    fleet.tmux.run(
        command("set-hook", "-g", _HOOK, put_back),
        command("set-option", "-gq", "allow-set-title", "on"),  # for agents that are started by hand
        *(command("unbind-key", "-T", table, key) for table, key in keys),
    )


def _set(options: dict[str, str]) -> list[str]:
    return [command("set-option", "-g", name, value) for name, value in options.items()]
