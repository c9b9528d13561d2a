"""The files from which an agent CLI takes hooks, plugins and servers. To send one is to have a command run."""

import re
from collections.abc import Iterable

from mesh_core.base.errors import MeshError
from mesh_core.base.git import Git
from mesh_core.work.listing import first_few

_OF_ANY_RUNTIME = r"\.mcp\.json|\.agents|\.env|\.github(?=/(hooks|copilot|extensions|(mcp|lsp)\.json)(/|$)|$)"


def refuse_unless_known(checkout: Git, runtimes: Iterable[str], sent: Iterable[str], known: Iterable[str]) -> None:
    """Each such file in the commits that were sent must be just as one of the known commits has it."""
    tools = "|".join(map(re.escape, runtimes))
    is_one = re.compile(rf"(^|/)(\.({tools})(rules|code)?|({tools})\.jsonc?|{_OF_ANY_RUNTIME})(/|$)", re.IGNORECASE)

    def entries(commits: Iterable[str]) -> set[tuple[str, str]]:
        listed = (entry.partition("\t") for commit in set(commits) for entry in checkout.paths("ls-tree", "-r", commit))
        return {(path, about) for about, _, path in listed if is_one.search(path)}

    if new := sorted({path for path, _ in entries(sent) - entries(known)}):
        raise MeshError(
            f"an agent may take commands from {first_few(new)}, which this side's HEAD does not have as they were "
            "sent, and this key may run no command. Commit the same here, or add --allow-commands for the key."
        )
