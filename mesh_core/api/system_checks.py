"""What `doctor` checks of the system: its file systems, and the session that a fleet would start in."""

from mesh_core.api.findings import Finding, Level
from mesh_core.base import system, wake_up
from mesh_core.base.workspace import Workspace


def examine(workspace: Workspace) -> list[Finding]:
    """Only what is amiss."""
    findings = []
    if workspace.run.names() and wake_up.lacks_fifos(workspace.run):
        detail = "the workspace's file system has no FIFOs, so the dispatcher polls, which is a little slower"
        findings.append(Finding("system", Level.NOTE, detail, "on WSL, keep the project outside /mnt"))
    if system.keychain_is_shut():
        detail = "the Keychain is shut here, so a fleet can be topped up but not started"
        findings.append(Finding("system", Level.WARN, detail, "start it on the desktop, or: security unlock-keychain"))
    for folder in workspace.unused_state_folders():
        detail = f"{folder} has the state of a fleet that was started under another spelling of this folder's name"
        fix = f"delete it; or to use it instead, end the fleet and move {workspace.private.path()} away"
        findings.append(Finding("system", Level.WARN, detail, fix))
    return findings
