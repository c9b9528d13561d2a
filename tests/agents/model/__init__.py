"""A scripted model that speaks the four wire formats of the agent CLIs."""
