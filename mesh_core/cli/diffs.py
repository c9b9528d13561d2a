"""Showing what a team has changed."""

from mesh_core.api import teams
from mesh_core.cli.context import Context


def report(context: Context, team_name: str | None, step: str | None, only_counts: bool) -> int:
    team = teams.find(context.mesh, team_name)
    found = teams.diff(context.mesh, team, step, context.notice)
    described = [
        {"title": diff.title, "step": diff.work.step or None, "diffstat": diff.work.describe()}
        | {"files": list(diff.work.paths)}
        | ({} if only_counts else {"patch": diff.patch})
        for diff in found
    ]
    parts = []
    for diff in found:
        shown = "\n".join(f"  {line}" for line in diff.work.listed()) if only_counts else diff.patch
        parts.append(f"{diff.title}: {diff.work.summary}\n{shown}".removesuffix("\n"))
    return context.emit({"team": team.name, "diffs": described}, "\n\n".join(parts) or "No step is completed yet.")
