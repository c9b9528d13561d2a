"""The interactive screen of `hud --watch`. It draws what `api` finds, and its keys call `api`."""
