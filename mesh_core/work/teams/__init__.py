"""Teams: a plan, a leader and a pool of workers."""
