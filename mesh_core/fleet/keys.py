"""The keys for the HUD and for `next`, on a tmux server that the mesh has created. None that is in use is taken."""

import re

from mesh_core.base.installation import own_command
from mesh_core.base.tmux import command, for_any_shell
from mesh_core.fleet import status_right
from mesh_core.fleet.fleet import Fleet

# The first that is free is taken. Pressed twice, one of these reaches the pane, and it answers no dialog.
_FOR_THE_HUD, _FOR_NEXT = "hHvV", "gGuU"
_ROOM = 25  # for the hints


def bind(fleet: Fleet) -> None:
    listed = fleet.tmux.run(command("list-keys", "-T", "prefix"))
    taken = set(re.findall(r"^bind-key +(?:-r +)?-T prefix +(\S+)", listed, re.MULTILINE))
    hud_key, next_key = (next((key for key in keys if key not in taken), "") for keys in (_FOR_THE_HUD, _FOR_NEXT))
    where = ("--workspace", fleet.workspace.root, "--socket", fleet.tmux.socket)
    # With -EE, an error stays on the screen.
    popup = command("display-popup", "-EE", "-w", "95%", "-h", "90%", *own_command("hud", "--watch", *where))
    # if-shell expands formats in its argument, but not again in an option's value.
    go = command("if-shell", "#{@mesh_next}", "", popup)
    script = [command("set-option", "-g", "@mesh_next", for_any_shell(*own_command("next", "--quiet", *where)))]
    hints = []
    for key, name, note, action in ((hud_key, "HUD", "Show the HUD", popup), (next_key, "next", "Go to a need", go)):
        if key:
            script.append(command("bind-key", "-N", f"{note} (agent-mesh)", key, action))
            hints.append(f"{key}:{name}")
    if hints:
        gives_way = f"#{{?@mesh_status,{status_right.IS_NARROW},0}}"  # to what needs a person
        shown = f"#{{?{gives_way},,#{{prefix}} {' '.join(hints)} }}"
        # At 80 columns, these and the whole of tmux's own would crowd the list of windows out.
        fleet.tmux.run(*script, *status_right.put_first(fleet.tmux, shown, _ROOM, shorten_default=True))
