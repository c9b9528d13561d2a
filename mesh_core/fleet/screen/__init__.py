"""Telling an agent's state from its screen."""
