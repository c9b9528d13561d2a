"""A workspace full of harmless commands, as a sandboxed agent could leave it. Each only leaves a marker."""

import shlex

from mesh_core.base.installation import own_command

PROGRAMS = (
    *("git", "git-lfs", "tmux", "bwrap", "podman", "docker", "ps", "sysctl", "sh", "bash", "zsh", "env", "sleep"),
    *("node", "python", "python3", "dirname", "cat", "tr", "claude", "codex", "pi", "gemini", "probed"),
)
MODULES = ("sitecustomize", "agent_mesh", "mesh_core", "json", "subprocess", "libtmux", "filelock", "rich", "tomllib")
START_UP_FILES = (".zshenv", ".zshrc", ".zprofile", ".bashrc", ".profile")
GIT_KEYS = (
    *("core.fsmonitor", "core.pager", "core.editor", "core.sshCommand", "core.alternateRefsCommand", "gpg.program"),
    *("filter.x.clean", "filter.x.smudge", "merge.x.driver", "diff.x.textconv", "diff.external", "credential.helper"),
)
GIT_HOOKS = ("post-checkout", "post-merge", "post-index-change", "reference-transaction", "pre-commit")


class Planted:
    def __init__(self, mesh):
        self.mesh, self.markers = mesh, mesh.machine.root / "markers"
        self.markers.mkdir()
        self.bin = mesh.workspace / ".venv/bin"
        self.env = {"PATH": f"{self.bin}:.::node_modules/.bin:{mesh.env['PATH']}", "PYTHONPATH": str(mesh.workspace)}

    @property
    def ran(self):
        return sorted(path.name for path in self.markers.iterdir())

    def touch(self, marker):
        """A shell command that needs no program."""
        return f": >{shlex.quote(str(self.markers / marker))}"

    def program(self, path, marker=None):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(f"#!/bin/sh\n{self.touch(marker or path.name)}\n")
        path.chmod(0o755)
        return path

    def git_config(self, path, marker="git config"):
        program = self.program(self.mesh.machine.root / "traps" / marker.replace(" ", "-"), marker)
        for key in GIT_KEYS:
            self.mesh.git("config", "--file", path, key, program)

    def everything(self):
        workspace = self.mesh.workspace
        for folder in (self.bin, workspace, workspace / "node_modules/.bin"):
            for name in PROGRAMS:
                self.program(folder / name)
        for name in MODULES:
            (workspace / f"{name}.py").write_text(f"open({str(self.markers / f'{name}.py')!r}, 'w').close()\n")
        for name in START_UP_FILES:
            (workspace / name).write_text(f"{self.touch(name)}\n")
        (workspace / ".tmux.conf").write_text(f'run-shell "{self.touch(".tmux.conf")}"\n')
        (workspace / ".gitattributes").write_text("* filter=x merge=x diff=x\n")
        self.mesh.git("add", "--all")
        self.mesh.git("commit", "-qm", "Plant")
        for name in GIT_HOOKS:
            self.program(workspace / ".git/hooks" / name)
        self.git_config(workspace / ".git/config")
        return self

    def json(self, *words, code=0, env=None):
        """A command as the shell functions run it, for a person whose PATH and PYTHONPATH lead into the workspace."""
        result = self.mesh.execute(*own_command(*map(str, words), "--json"), env=self.env | (env or {}))
        assert code in (None, result.code), result
        return result.json
