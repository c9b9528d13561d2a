"""The process at each end of a link to a remote, and what others ask of it. docs/remotes.md has the protocol."""
