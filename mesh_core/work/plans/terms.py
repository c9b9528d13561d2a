"""What no edit of the workspace may change in a plan. `trusted_commands.py` stores these in the state folder."""

from dataclasses import dataclass, field

from mesh_core.work.listing import first_few

REVIEW_ROUNDS = 3


@dataclass(frozen=True)
class TrustedCommands:
    """The checks that a plan was started with, and its team."""

    checks: dict[str, str] = field(default_factory=dict)  # by step
    path: str = ""  # the PATH that they run with
    team: str = ""


@dataclass(frozen=True)
class Review:
    reviewers: tuple[str, ...]  # all must approve
    rounds: int = REVIEW_ROUNDS


@dataclass(frozen=True)
class Conflict:
    """Two commits that git cannot merge."""

    source: str  # what a message calls the second commit, such as `step 2`
    ours: str
    theirs: str
    files: tuple[str, ...]
    our_steps: tuple[str, ...] = ()  # those that changed these files
    their_steps: tuple[str, ...] = ()
    gives_whole_result: bool = False  # once it is settled, nothing else is left to merge

    @property
    def summary(self) -> str:
        return f"{self.source} conflicts in {first_few(self.files)}"


@dataclass(frozen=True)
class Terms:
    """A plan's reviews and its other commands. They are in a file of their own, which release 0.1.0 does not read."""

    reviews: dict[str, Review] = field(default_factory=dict)  # by step
    setup: str = ""
    check: str = ""  # of the whole result
    is_merged: bool = False  # its steps are done in worktrees, and only their recorded commits count
    added_checks: dict[str, str] = field(default_factory=dict)  # by step, for those that were added later
    conflicts: dict[str, Conflict] = field(default_factory=dict)  # by the step that is to settle it
    check_remotes: dict[str, tuple[str, ...]] = field(default_factory=dict)  # by step: where else its check may run
