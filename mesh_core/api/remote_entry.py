"""`ta box`: entering a remote's fleet. It takes a shell there, which a link does not."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from mesh_core.api import no_project
from mesh_core.api.handle import Mesh
from mesh_core.base import printable
from mesh_core.base.errors import MeshError, Unreachable
from mesh_core.base.installation import own_command
from mesh_core.fleet import remotes
from mesh_core.fleet.fleet import Fleet
from mesh_core.link import dialling, greeting
from mesh_core.link.frames import Hello
from mesh_core.link.wire import LinkDown

_START_SECONDS = 120.0


@dataclass(frozen=True)
class Entry:
    fleet: Fleet
    name: str

    def command(self, flags: Sequence[str]) -> tuple[list[str], dict[str, str]]:
        """For the caller's terminal, with its variables."""
        remote = self.fleet.settings.remotes[self.name]
        return dialling.command(self.fleet, remote, ["attach", *flags], with_terminal=True)

    def start_fleet(self, flags: Sequence[str]) -> None:
        """For a caller that has no terminal."""
        document = no_project.run_there(self.fleet, self.name, ["attach", *flags], _START_SECONDS)
        if "error" in document:
            raise MeshError(f"on {self.name}: {printable.line(str(document['error']))}")


def find(mesh: Mesh, name: str) -> Entry:
    """Raises if that fleet cannot be entered from here."""
    is_a_project = no_project.is_a_project(mesh)
    fleet = mesh.fleet if is_a_project else no_project.fleet_with_every_remote(mesh)
    link = remotes.find(fleet, name)
    name, instead = link.name, f"To see a screen from here: agent-mesh peek ID@{link.name}"
    if link.is_caller:
        raise MeshError(
            f"{name} dials this side, which has no way to dial it, so its fleet cannot be entered from here. "
            f"Run ta on {name} itself, or add [remotes.{name}] to the config. {instead}"
        )
    if (host := fleet.settings.remotes[name].ssh) and not _greeting(fleet, name, is_a_project).has_shell:
        raise MeshError(
            f"the key for {host} is forced to run only agent-mesh link, so it cannot enter the fleet of {name}. "
            f"Log in there with another key, and run ta. {instead}"
        )
    return Entry(fleet, name)


def checked_command(mesh: Mesh, name: str) -> list[str]:
    """The command that enters a remote's fleet. It is checked first, since the HUD would draw over its error."""
    return own_command("attach", "--workspace", mesh.workspace.root, "--", find(mesh, name).name)


def _greeting(fleet: Fleet, name: str, is_a_project: bool) -> Hello:
    try:
        if is_a_project:
            return dialling.trial(fleet, name)
        with dialling.connected(fleet, name, replace(greeting.ours(), is_trial=True)) as (_, far):
            return far
    except LinkDown as error:
        raise Unreachable(f"{name} is unreachable: {printable.line(error.with_its_fix, 1000)}") from None
