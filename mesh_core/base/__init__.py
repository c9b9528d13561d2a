"""tmux, the bus and its index, atomic files, settings and errors."""
