"""Delivery by one run of a runtime's one-shot form."""
