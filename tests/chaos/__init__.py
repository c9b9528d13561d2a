"""Many senders, unreliable agents and SIGKILL, all at once. Run it with `python -m tests.chaos`."""
