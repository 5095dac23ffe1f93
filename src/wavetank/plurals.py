"""Nouns that agree with their numbers."""


def plural(count: float, noun: str) -> str:
    return noun if round(count) == 1 else f"{noun}s"


def counted(count: float, noun: str) -> str:
    return f"{count:,.0f} {plural(count, noun)}"
