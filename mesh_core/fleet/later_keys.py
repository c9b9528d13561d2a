"""Keys that release 0.1.0 does not know, in files that it reads. They are written only where they are in use."""

from typing import Any


def only_if_set(table: dict[str, Any], *keys: str) -> dict[str, Any]:
    return {key: value for key, value in table.items() if value or key not in keys}
