"""Messages, envelopes, notes, and typing into a pane."""
