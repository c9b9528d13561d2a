"""Running git in a folder that others can write.

A repository's own config and hooks are in the workspace, and so is a worktree's `.git` file. Git is told where
the repository is, and every setting there that names a program is replaced by the user's own or a harmless one.
"""

import os
import re
import subprocess
from collections.abc import Mapping
from dataclasses import dataclass
from functools import cached_property

from mesh_core.base.errors import MeshError
from mesh_core.base.tmux import find_program
from mesh_core.base.workspace import BUS, Workspace

_RUN_NOTHING = ("-c", "core.fsmonitor=false", "-c", "core.hooksPath=/dev/null")
_FIXED = (*_RUN_NOTHING, "-c", "gc.auto=0", "-c", "maintenance.auto=false", "-c", "submodule.recurse=false")
_HARMLESS = {
    r"filter\..*\.(clean|smudge|process)": "",  # one that is `required`, as for encryption, then stops git
    r"merge\..*\.driver": "git merge-file %A %O %B",
    r"branch\..*\.mergeoptions|pull\.twohead|hook\..*\.event": "",
    r"gpg\.(.*\.)?program|diff\.external|diff\..*\.(command|textconv)|hook\..*\.command": "false",
}
_USERS_OWN = ("system", "global")
_PASSED_ON = re.compile(r"(?!GIT_).*|GIT_(CONFIG_(GLOBAL|SYSTEM|NOSYSTEM)|EXEC_PATH|(AUTHOR|COMMITTER)_(NAME|EMAIL))")
# No protocol is called "none", so a partial clone fetches nothing, and runs no program to do it.
_VARIABLES = {"GIT_ALLOW_PROTOCOL": "none", "GIT_EDITOR": ":", "GIT_OPTIONAL_LOCKS": "0", "GIT_TERMINAL_PROMPT": "0"}
_OWN_FILTERS_ONLY = ". The mesh runs only the filters that you set with git config --global."
_SECONDS = 600


@dataclass(frozen=True)
class Git:
    """One checkout: the main one of the repository at `root`, or the linked worktree of this name at `tree`."""

    root: str
    tree: str
    name: str = ""

    @property
    def folder(self) -> str:
        return os.path.join(self.root, ".git", *(("worktrees", self.name) if self.name else ()))

    def run(self, *words: str, stdin: str = "", variables: Mapping[str, str] = {}) -> str:
        status, output, errors = self.attempt(*words, stdin=stdin, variables=variables)
        if status:
            hint = _OWN_FILTERS_ONLY if "filter" in errors else ""
            raise MeshError(f"git {words[0]} failed: {(errors or output).strip()}{hint}")
        return output.removesuffix("\n")

    def paths(self, *words: str, variables: Mapping[str, str] = {}) -> list[str]:
        return self.run(words[0], "-z", *words[1:], variables=variables).split("\0")[:-1]

    def succeeds(self, *words: str) -> bool:
        return not self.attempt(*words)[0]

    def attempt(self, *words: str, stdin: str = "", variables: Mapping[str, str] = {}) -> tuple[int, str, str]:
        """Its exit status, output and errors."""
        return self._call(words, stdin, {**self._overrides, **variables})

    @cached_property
    def _overrides(self) -> dict[str, str]:
        status, listed, errors = self._call(("config", "--list", "--show-scope", "-z"), "", {})
        if status:
            raise MeshError(f"git cannot read its config in {self.tree}: {errors.strip()}")
        fields, own, replaced = listed.split("\0"), {}, dict[str, str]()
        for scope, (key, _, value) in zip(fields[::2], (each.partition("\n") for each in fields[1::2]), strict=False):
            if scope in _USERS_OWN:
                own[key] = value
            elif named := next((pattern for pattern in _HARMLESS if re.fullmatch(pattern, key, re.DOTALL)), None):
                replaced[key] = _HARMLESS[named]
        variables = {"GIT_CONFIG_COUNT": str(len(replaced))}
        for number, (key, harmless) in enumerate(replaced.items()):
            variables |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": own.get(key, harmless)}
        return variables

    def _call(self, words: tuple[str, ...], stdin: str, variables: Mapping[str, str]) -> tuple[int, str, str]:
        environment = {name: value for name, value in os.environ.items() if _PASSED_ON.fullmatch(name)}
        environment |= {"GIT_DIR": self.folder, "GIT_WORK_TREE": self.tree}
        environment |= {"GIT_COMMON_DIR": os.path.join(self.root, ".git"), **_VARIABLES, **variables}
        try:
            done = subprocess.run(
                [_program(), *_FIXED, *words],
                cwd=self.tree,
                env=environment,
                input=os.fsencode(stdin),
                capture_output=True,
                timeout=_SECONDS,
            )
        except subprocess.TimeoutExpired:
            raise MeshError(f"git {words[0]} did not end in {_SECONDS} s, in {self.tree}.") from None
        return done.returncode, os.fsdecode(done.stdout), os.fsdecode(done.stderr)


def _program() -> str:
    if program := find_program("git", os.environ.get("PATH", os.defpath)):
        return program
    raise MeshError("git is not on PATH. Install it: apt install git, or brew install git.")


def version() -> tuple[int, ...]:
    printed = subprocess.run([_program(), "--version"], cwd="/", capture_output=True, timeout=30).stdout
    return tuple(map(int, re.findall(rb"[0-9]+", printed)[:2]))


def refuse_tracked_bus(workspace: Workspace) -> None:
    """A clone must not arrive with orders in it."""
    program = find_program("git", os.environ.get("PATH", os.defpath))
    if not program:
        return
    listed = subprocess.run(
        [program, *_RUN_NOTHING, "ls-files", "--", f"memory/mesh/{BUS}", "memory/mesh/run"],
        cwd=workspace.root,
        stdin=subprocess.DEVNULL,
        capture_output=True,
        timeout=30,
    )
    if listed.stdout:
        raise MeshError(
            f"git tracks the bus, memory/mesh/{BUS}, so it may hold someone else's orders; nothing is delivered. "
            "If it is yours: git rm -r --cached memory/mesh. If it is not: git rm -rf memory/mesh."
        )
