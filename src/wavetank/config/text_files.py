"""Reads the text files that people write by hand."""

import codecs
from pathlib import Path

from wavetank.config.kinds import format_size
from wavetank.errors import UsageError


def read_text(path: Path, what: str, largest: int, errors: str = "strict") -> str:
    """Windows' editors and PowerShell's `>` add a byte order mark, which names the encoding."""
    try:
        with path.open("rb") as file:
            content = file.read(largest + 1)
    except OSError as error:
        raise UsageError(f"cannot read {what} {path}: {error.strerror}") from None
    if len(content) > largest:
        raise UsageError(f"{path}: too large; the limit is {format_size(largest)}")
    wide = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = content.decode("utf-16" if wide else "utf-8-sig", errors)
    except UnicodeError:
        raise UsageError(f"{path}: not UTF-8 text; save it as that") from None
    if "\0" in text:
        raise UsageError(f"{path}: not UTF-8 text, for it has null bytes; save it as that")
    return text.replace("\r\n", "\n").replace("\r", "\n")
