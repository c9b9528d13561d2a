"""One thin module a command: arguments in, one call, text or JSON out."""
