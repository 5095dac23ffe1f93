"""Help for a misspelt name."""

from collections.abc import Iterable
from difflib import get_close_matches

_LONGEST_WORD = 200


def nearest(word: str, choices: Iterable[str]) -> str:
    """The choice that is spelt most like `word`, however far off that is."""
    return get_close_matches(word[:_LONGEST_WORD].lower(), list(choices), n=1, cutoff=0)[0]
