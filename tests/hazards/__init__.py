"""Every known way for a delivery to go wrong, on real tmux, judged by what the agent itself logged."""
