"""The questions that a team asks of the remote that hosts a worker, and their answers. Each may be repeated."""

import re
from dataclasses import dataclass

from mesh_core.base.settings import NAME
from mesh_core.fleet import teams
from mesh_core.work.plans import journal
from mesh_core.work.plans.remote_waits import Wait
from mesh_core.work.teams.remote.bundles import MOST_NAMED
from mesh_core.work.teams.remote.tree_state import Made, TreeState, refuse_unless_commits

OFFER, HAS, OPEN, GET, PUT = "worker-offer", "worker-has", "worker-open", "worker-get", "worker-put"
CLOSE, CLEAR = "worker-close", "worker-clear"
_WORKER = re.compile(r"worker-[0-9]{1,4}")
_LONGEST_ROLE = 2000


@dataclass(frozen=True)
class Who:
    """A worker. Its names and paths on the remote are made from these, so each is checked."""

    team: str
    plan: str
    name: str
    kind: str  # a runtime or a profile there
    role: str = ""

    def __post_init__(self) -> None:
        are_names = teams.NAME.fullmatch(self.team) and _WORKER.fullmatch(self.name) and NAME.fullmatch(self.kind)
        if not (are_names and journal.ID.fullmatch(self.plan)):
            raise ValueError("those are no names of a team, a worker and a runtime.")
        if len(self.role) > _LONGEST_ROLE or not self.role.isprintable():
            raise ValueError(f"a role must be one line of up to {_LONGEST_ROLE} characters.")

    @property
    def far_team(self) -> str:
        return teams.name_on_a_remote(self.team, self.plan)

    @property
    def far_id(self) -> str:
        return f"{self.far_team}-{self.name}"


@dataclass(frozen=True)
class Asked:
    who: Who
    commits: tuple[str, ...] = ()  # HAS: which of these does it have? GET: these need not be sent
    state: TreeState | None = None  # OPEN: for a worktree that is made anew. PUT: to be taken on
    seen: TreeState | None = None  # PUT, CLEAR: the latest that has come home
    number: int = 0  # of a PUT, so that one whose link was cut cannot undo a later one
    begins_merge: bool = False  # so that git there shows the conflict as it would to a person
    before_a_step: bool = False  # GET: its agent must be running, and at rest
    setup: str = ""
    seconds: float = 600.0  # that the setup may take
    discard: bool = False

    def __post_init__(self) -> None:
        refuse_unless_commits(self.commits)
        if len(self.commits) > MOST_NAMED or "\0" in self.setup or self.seconds <= 0:
            raise ValueError("it has too many commits, or a setup that cannot be run.")


@dataclass(frozen=True)
class Answer:
    allows_commands: bool = False  # OFFER
    commits: tuple[str, ...] = ()  # HAS
    wait: Wait | None = None  # nothing more is said, and it is to be asked again
    is_missing: bool = False  # its worktree; or before a step, its agent
    state: TreeState | None = None
    made: tuple[Made, ...] = ()
    unresolved: str = ""  # why its files cannot be a step's result
    notices: tuple[str, ...] = ()
    holds: str = ""  # CLEAR: what its worktree had that has not come home

    def __post_init__(self) -> None:
        refuse_unless_commits(self.commits)

    @property
    def brings(self) -> list[str]:
        """The commits that the asker needs."""
        made = (commit for entry in self.made for commit in (entry.commit, entry.amends) if commit)
        return list(dict.fromkeys([*(self.state.commits if self.state else ()), *made]))
