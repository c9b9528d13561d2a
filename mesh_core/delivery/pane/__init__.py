"""Delivery by typing into an agent's pane."""
