"""Tells a checked run what the driver cannot see of this client: each tensor's exact size."""

import ctypes
import os

from wavetank.checks.options import CHECKS_VARIABLE
from wavetank.checks.python_callers import python_callers
from wavetank.driver.protocol import PAYLOAD_LIMIT, Note, NoteDetails, Stock


class Notes:
    def __init__(self) -> None:
        self._note = ctypes.CDLL(None).wavetank_note
        word = ctypes.c_size_t
        self._note.argtypes = ctypes.c_uint32, word, word, ctypes.c_char_p, word
        self._note(Note.ALWAYS_WAITS, 0, 0, None, 0)

    @classmethod
    def if_checked(cls) -> "Notes | None":
        return cls() if os.environ.get(CHECKS_VARIABLE) else None

    def allocated(self, address: int, size: int, room: int) -> None:
        self._send(Note.ALLOCATED, address, size, NoteDetails(room), "PyTorch", python_callers())

    def freed(self, address: int) -> None:
        self._send(Note.FREED, address, 0, NoteDetails(), "the garbage collector", [])

    def downloading(self, address: int, size: int) -> None:
        self._send(Note.COPYING, 0, size, NoteDetails(source=address), "PyTorch", python_callers())

    def _send(
        self,
        note: Note,
        address: int,
        size: int,
        details: NoteDetails,
        function: str,
        callers: list[tuple[str, int]],
    ) -> None:
        details.stock = Stock.TENSOR
        text = "\n".join([function, *(f"{line} {file}" for file, line in callers)])
        payload = (bytes(details) + os.fsencode(text))[:PAYLOAD_LIMIT]
        self._note(note, address, size, payload, len(payload))
