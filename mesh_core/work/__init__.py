"""Plans, teams, worktrees, schedules and headless runs."""
