"""Starting teams of stand-ins, and looking at their windows and worktrees."""

from pathlib import Path

from tests.support.waiting import LONG_PATIENCE
from tests.work.plans.support import write_plan

WAIT = ("--wait", "--timeout", LONG_PATIENCE)


def start(mesh, workers, *flags, steps=(), name="fix", code=0, env=None, **settings):
    plan = ("--plan", write_plan(mesh, *steps, **settings)) if steps else ()
    return mesh.json("team", "start", name, "--workers", workers, *plan, *flags, code=code, env=env)


def run_team(mesh, *steps, workers="claude,pi", code=0, **settings):
    """Headless workers in worktrees, until the plan has ended."""
    return start(mesh, workers, "--headless", "--worktree", *WAIT, steps=steps, code=code, **settings)


def standins(mesh, team):
    return [mesh.standin(worker) for worker in team["workers"]]


def trees(team):
    return [Path(worker["worktree"]) for worker in team["workers"]]


def commit(mesh, files):
    for name, text in files.items():
        (mesh.workspace / name).parent.mkdir(exist_ok=True)
        (mesh.workspace / name).write_text(text)
    mesh.git("add", "--", *files)
    mesh.git("commit", "-q", "-m", "More")


def tracked(mesh, revision="HEAD"):
    return sorted(filter(None, mesh.git("ls-tree", "-r", "-z", "--name-only", revision).split("\0")))


def branches(mesh):
    return mesh.git("branch", "--list", "mesh/*", "--format=%(refname:short)").split()


def panes(mesh):
    """By part, or for a pane that no team made, by id."""
    names = ("pane_left", "pane_top", "pane_width", "pane_height", "window_width", "window_height")
    wanted = " ".join(
        f"#{{{name}}}" for name in ("?@mesh_part,#{@mesh_part},#{pane_id}", "pane_id", "window_id", *names)
    )
    rows = (row.split() for row in mesh.tmux("list-panes", "-s", "-t", "=agents", "-F", wanted).split("\n"))
    return {
        part: {"id": pane, "window": window}
        | {name.removeprefix("pane_"): int(number) for name, number in zip(names, numbers, strict=True)}
        for part, pane, window, *numbers in rows
    }
