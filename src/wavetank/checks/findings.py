"""What the checks have found, as text and as JSON."""

from collections.abc import Hashable, Iterator
from dataclasses import asdict, dataclass, field
from typing import Any

from wavetank.device.reports import from_entry, kernel_title, layout

FORMAT_VERSION = 1

#: Each kind of finding, and its check.
KINDS = {
    "out-of-bounds": "memory",
    "use-after-free": "memory",
    "double-free": "memory",
    "wild-address": "memory",
    "lds-out-of-bounds": "memory",
    "scratch-out-of-bounds": "memory",
    "read-only-write": "memory",
    "leak": "leaks",
    "lds-race": "race",
    "global-race": "race",
    "stream-race": "race",
    "divergent-barrier": "race",
    "missing-waitcnt": "waitcnt",
    "missing-lds-waitcnt": "waitcnt",
    "uninitialized-address": "init",
    "uninitialized-branch": "init",
    "uninitialized-output": "init",
    "uninitialized-copy": "init",
    "hang": "hang",
    "timeout": "timeout",
}


@dataclass(frozen=True)
class Party:
    """An instruction of a wave, a copy, or a call on the host. What is not known is None."""

    #: What it did, in a word or two.
    action: str
    file: str | None = None
    line: int | None = None
    #: The `file:line` of each call that is known to have led there, from the innermost out.
    called_from: tuple[str, ...] = ()
    #: For a call on the host with no debug information: its file and address.
    caller: str | None = None
    kernel: str | None = None
    kernel_index: int | None = None
    queue: int | None = None
    instruction: str | None = None
    #: In bytes from the kernel's entry.
    offset: int | None = None
    work_group: tuple[int, int, int] | None = None
    wave: int | None = None
    lane: int | None = None
    #: Of a wave that is still running: how many are with it, and what it waits for.
    details: tuple[str, ...] = ()

    @property
    def location(self) -> str | None:
        return f"{self.file}:{self.line}" if self.file else self.caller

    @property
    def identity(self) -> Hashable:
        """An unrolled loop has many instructions for one mistake."""
        place = (self.location, self.called_from) if self.file else self.caller or self.offset
        return self.kernel, place

    def lines(self) -> Iterator[str]:
        if self.location:
            yield f"at {self.location}"
            yield from (f"from {caller}" for caller in self.called_from)
        if self.kernel is not None:
            yield f"in {kernel_title(self.kernel_index, self.kernel)}"
        elif self.queue is not None:
            yield "by a DMA engine"
        if self.instruction is not None and self.offset is not None:
            yield f"{self.instruction}  ({from_entry(self.offset)})"
        if self.work_group is not None:
            lane = "" if self.lane is None else f", lane {self.lane}"
            yield f"work-group {self.work_group}, wave {self.wave}{lane}"
        yield from self.details


@dataclass(frozen=True)
class Block:
    """An allocation."""

    memory: str
    address: int
    size: int
    allocated: Party | None = None
    freed: Party | None = None

    def lines(self) -> Iterator[str]:
        yield f"{self.memory} at {self.address:#x}, {self.size:,} bytes"
        for verb, call in (("allocated", self.allocated), ("freed", self.freed)):
            if call:
                yield f"{verb} by {call.action}" + (f" at {call.location}" if call.location else "")
                yield from (f"  from {caller}" for caller in call.called_from)


@dataclass
class Finding:
    kind: str
    message: str
    #: The one at fault comes first. Then come the other side of a race, or a value's way there.
    parties: tuple[Party, ...]
    process: int
    address: int | None = None
    allocation: Block | None = None
    count: int = 1
    notes: list[str] = field(default_factory=list)

    @property
    def check(self) -> str:
        return KINDS[self.kind]

    @property
    def identity(self) -> Hashable:
        """Findings with the same are repeats. Either side of a race may come first."""
        return self.kind, frozenset(party.identity for party in self.parties[:2])

    def __str__(self) -> str:
        title = self.kind if self.check == self.kind else f"{self.check}: {self.kind}"
        return self.text(f"{title}: ")

    def text(self, title: str) -> str:
        rows = [(party.action, list(party.lines())) for party in self.parties]
        if self.address is not None:
            rows.append(("address", [f"{self.address:#x}"]))
        if self.allocation:
            rows.append(("allocation", list(self.allocation.lines())))
        rows += [("note", [note]) for note in self.notes]
        lines = [("" if n else name, text) for name, texts in rows for n, text in enumerate(texts)]
        return layout(title + self.message, lines)

    def as_json(self) -> dict[str, Any]:
        """The first party's fields stand at the top, where a script looks first."""
        first, *others = map(asdict, self.parties or [Party("")])
        heading = {"check": self.check, "kind": self.kind, "message": self.message}
        rest = {
            "count": self.count,
            "process": self.process,
            "address": self.address,
            "allocation": self.allocation and asdict(self.allocation),
            "others": others,
            "notes": self.notes,
        }
        return heading | first | rest
