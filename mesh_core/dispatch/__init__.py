"""The dispatcher: the one process that types, and the loop that drives everything below."""
