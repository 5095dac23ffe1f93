"""Plain text tables. Rich would take minutes over the kernels of a large library."""

from collections.abc import Iterable, Sequence

#: A table of kernels shows so many, or more if more are explained below it.
LEAST_ROWS = 20


def format_table(
    headings: Sequence[str], rows: Iterable[Sequence[object]], *, left: Sequence[str] = ()
) -> str:
    """Columns are aligned to the right unless named in `left`. None is shown as a dash."""
    lines = [headings, *(["-" if cell is None else str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    justify = [str.ljust if heading in left else str.rjust for heading in headings]
    return "\n".join(
        "  ".join(
            pad(cell, width) for pad, cell, width in zip(justify, line, widths, strict=True)
        ).rstrip()
        for line in lines
    )


def shortened(text: str, longest: int) -> str:
    return text if len(text) <= longest else f"{text[: longest - 3]}..."
