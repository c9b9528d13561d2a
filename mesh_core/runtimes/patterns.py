"""Patterns that the screens and errors of several runtimes have in common."""

SPINNER = "[⠁-⣿]"

# Sought only in a runtime's own error. Part of a name or a path, a line's number and a full disk do not count.
QUOTA = (
    r"(?i:(?<![\w/.#-])(?<!\w:)(?<!disk\s)(?<!line\s)"
    r"((usage|rate|weekly|credit|spending)\s+(limit(s|ed)?|cap|balance)|out\s+of\s+credits|quota(?!\s+project)"
    r"|(rate|usage)_limit_(error|exceeded|reached)|insufficient_quota|resource_exhausted|429)"
    r"(?![\w/-]|[.,]\w))"
)
