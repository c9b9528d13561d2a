"""Messages of the app server's protocol, cut down to the fields that are read."""

import itertools

_ids = itertools.count()


def asks(method, **given):
    return {"from": "tui", "id": next(_ids), "method": method, "params": given}


def tells(method, thread="A", **facts):
    return {"method": method, "params": {"threadId": thread, **facts}}


def opens(how, name, **facts):
    thread = {"id": name, "ephemeral": False, "status": {"type": "idle"}, "source": "vscode", **facts}
    request = asks(f"thread/{how}", ephemeral=thread["ephemeral"])
    return [request, {"id": request["id"], "result": {"thread": thread}}]


def leaves(name):
    return asks("thread/unsubscribe", threadId=name)


def status(kind, *flags, thread="A"):
    return tells("thread/status/changed", thread, status={"type": kind, "activeFlags": list(flags)})


def begins(thread="A"):
    return [status("active", thread=thread), tells("turn/started", thread, turn={"id": "T"})]


def ends(how="completed", **error):
    return [status("idle"), tells("turn/completed", turn={"id": "T", "status": how, "error": error or None})]


def prompt_item(text, client=None):
    return {"type": "userMessage", "id": "i", "clientId": client, "content": [{"type": "text", "text": text}]}


def takes(text, client=None, thread="A"):
    return tells("item/completed", thread, item=prompt_item(text, client))


def play(listener, *messages):
    """Returns the lines for the bridge."""
    lines = []
    for message in messages:
        if isinstance(message, list):
            lines += play(listener, *message)
        elif message.get("from") == "tui":
            listener.hear_client(message)
        else:
            lines += listener.hear_server(message) or []
    return lines
