"""The lab: the real agent CLIs, run against a scripted model. See docs/lab.md."""
