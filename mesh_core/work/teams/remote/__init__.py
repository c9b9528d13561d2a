"""Workers on a remote.

Such a worker has two worktrees. Its agent works in the one there. The one here is its mirror, on which all of a team's
git work is done, as for any worker: the mirror is first made the same as the worktree there, and that one afterwards
the same as the mirror. So the remote never says what a step began from, or what is to be merged.
"""
