"""The TUI takes a line of its input file as if it had been typed. This keeps a prompt from being more than text."""

import os
import re

_HEADER = re.compile(r"\[mesh [\w-]+ from [\w.:/@+-]+\] ")
_LABEL = "(message) "
_STARTS_A_MENTION = re.compile(r"(?<=\s)@")
_LEFT_AS_IT_IS = re.compile(r"(?<=\S )@(\w[\w/-]*(?:\.[\w/-]+)*)(?= [^\s@])")


def as_plain_text(prompt: str, folder: str) -> str:
    """Empty if it cannot be made safe. `folder` is where the TUI works.

    A person may switch to shell mode just before the TUI reads the line. A bracket straight after the header is a
    syntax error, so the shell would then run none of it.
    """
    if not (header := _HEADER.match(prompt)):
        return ""
    text = prompt[header.end() :]
    return _without_mentions(header[0] + ("" if text.startswith("(") else _LABEL) + text, folder)


def _without_mentions(prompt: str, folder: str) -> str:
    """One @ after a space makes it look at every @: it attaches what they name, and changes the spaces around them."""
    names = _LEFT_AS_IT_IS.findall(prompt)
    names_a_file = any(os.path.lexists(os.path.join(folder, name)) for name in names)
    if len(names) == prompt.count("@") and not names_a_file:
        return prompt
    return _STARTS_A_MENTION.sub(r"\\@", prompt)
