"""Text from another machine, made fit to show: with nothing that a terminal acts on, and of a known length."""


def _kept(text: str) -> str:
    return "".join(char if char.isprintable() else " " if char.isspace() else "" for char in text)


def line(text: str, most: int = 500) -> str:
    joined = " ".join(_kept(text[: most * 4]).split())
    return joined if len(joined) <= most else f"{joined[: most - 1]}…"


def lines(text: str) -> str:
    return "\n".join(_kept(row).rstrip() for row in text.split("\n"))
