"""The process that sends one notification by Apprise. Its URL may be a secret, so that comes on stdin."""

import json
import sys


def main() -> str | None:
    """Returns what went wrong."""
    import apprise

    order = json.load(sys.stdin)
    services = apprise.Apprise()
    if not services.add(order["url"]):
        return "Apprise does not understand the URL"
    result = services.notify(order["body"], order["title"], body_format=apprise.NotifyFormat.TEXT)
    return None if result else "; ".join(entry.message for entry in result.logs()) or "it was not sent"
