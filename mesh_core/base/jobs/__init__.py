"""Detached jobs: commands that take too long for the dispatcher's round, and that outlive it."""
