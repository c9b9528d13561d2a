"""Delivery through an agent's channel, with no typing."""
