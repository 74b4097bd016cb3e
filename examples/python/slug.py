"""Turns titles into names for URLs."""

import re

WORD = re.compile(r"[^\W_]+")


def make(title: str) -> str:
    """Returns the words of `title` in lower case, with hyphens between them."""
    return "-".join(WORD.findall(title)).lower()
