"""Types for command-line values."""

from __future__ import annotations

import argparse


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
    raise argparse.ArgumentTypeError(f"{text!r} is not a number of {of}")


def count(text: str) -> int:
    if text.isdecimal() and 0 < int(text) < 10**6:
        return int(text)
    raise argparse.ArgumentTypeError(f"{text!r} is not a whole number from 1 to 999999")
