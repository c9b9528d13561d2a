"""The ways in which a message reaches its receiver."""
