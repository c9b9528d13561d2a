"""Types for command-line values."""

WAIT_SECONDS = 90.0  # for an answer, with no --timeout


def _unusable(text: str, wanted: str) -> Exception:
    from argparse import ArgumentTypeError

    return ArgumentTypeError(f"{text!r} is not {wanted}")


def seconds(text: str) -> float:
    return _amount(text, "seconds, such as 90")


def days(text: str) -> float:
    return _amount(text, "days, such as 30")


def _amount(text: str, of: str) -> float:
    try:
        if 0 <= float(text) < float("inf"):
            return float(text)
    except ValueError:
        pass
    raise _unusable(text, f"a number of {of}")


def count(text: str) -> int:
    if text.isdecimal() and 0 < int(text) < 10**6:
        return int(text)
    raise _unusable(text, "a whole number from 1 to 999999")
