"""Numbers as people read them."""

_PREFIXES = ("", "k", "M", "G", "T", "P")


def duration(nanoseconds: float) -> str:
    unit, size = ("ms", 10**6) if abs(nanoseconds) >= 10**6 else ("us", 10**3)
    return f"{nanoseconds / size:,.2f} {unit}"


def significant(value: float) -> str:
    """Three digits, and no exponent."""
    return count(value) if value >= 100 else f"{float(f'{value:.3g}'):f}".rstrip("0").rstrip(".")


def amount(value: float, unit: str) -> str:
    """Three digits and a decimal prefix."""
    power = 0
    while value >= 999.5 and power < len(_PREFIXES) - 1:
        value, power = value / 1000, power + 1
    return f"{significant(value)} {_PREFIXES[power]}{unit}"


def count(value: float) -> str:
    return f"{value:,.0f}"


def percent(share: float) -> str:
    """Only all is 100%, and only none is 0%."""
    return "<1%" if 0 < share < 0.005 else ">99%" if 0.995 <= share < 1 else f"{share:.0%}"


def ratio(part: float, whole: float) -> float:
    return part / whole if whole else 0.0
