"""What a checkpoint's index holds. Each record is stored as a MessagePack array of its fields.

A later version of the format may add fields with defaults at the end of a record.
"""

from typing import Annotated, Literal

from msgspec import Meta, Struct, field

PAGE = 4096
#: Blobs hold at most this much memory each, and an `Area` at most the second.
PIECE, LARGEST_AREA = 4 << 20, 1 << 40
#: The `access` of a `Use` that is code, and the most that a code object can have.
_FETCH, _LARGEST_CODE = 3, 1 << 32

Count = Annotated[int, Meta(ge=0, le=(1 << 63) - 1)]
#: Several of these can be added up in 64 bits.
Address = Annotated[int, Meta(ge=0, le=1 << 60)]
AnnotationKind = Literal["begin", "end", "mark"]
Extent = tuple[Count, Count, Count]


class Record(Struct, array_like=True):
    pass


class Blob(Record):
    """A Zstandard frame in the file, and the size of its content."""

    offset: Count
    stored: Count
    size: Count


class Patch(Record):
    address: Count
    content: Blob | bytes


class Program(Record):
    """What was run."""

    command: list[bytes]
    file_digest: bytes


class Signature(Struct, array_like=True, frozen=True):
    """All that a launch's results depend on, but for the memory that it reads."""

    code: bytes
    kernel_object: Count
    grid: Extent
    group: Extent
    lds_size: Count
    scratch_size: Count
    #: Their digest. It is empty if they point into the program's heap, which moves between runs.
    arguments: bytes


class Pages(Record):
    """Pages that follow each other in one area, and what they hold.

    That is either what the earlier launch `writer` left there, counting from 1, or has `digest`.
    """

    address: Count
    count: Count
    writer: Count = 0
    digest: bytes = b""

    @property
    def end(self) -> int:
        return self.address + self.count * PAGE


class Earlier(Record):
    """A launch before the checkpoint, as far as a restored run needs it."""

    number: Count | None
    name: Count
    signature: Signature
    duration_ns: Count = 0
    wave_instructions: Count = 0
    #: Why its work cannot be served from the recording, if it cannot.
    obstacle: str = ""
    inputs: list[Pages] = []
    #: Single bytes that it read from the program's own pages.
    fragments: list[Patch] = []
    #: What it wrote to memory that the host does not use, and the digests of the results.
    outputs: list[Pages] = []
    #: Those of the results that anything but a served launch went on to use.
    kept: list[Patch] = []
    #: What it wrote to other memory, as the exclusive or of the old and the new bytes.
    changes: list[Patch] = []


class Upload(Record):
    """What a DMA engine brought from the host before the checkpoint, or a piece of that."""

    address: Count
    size: Count
    digest: bytes


class Space(Record):
    """One process's addresses on one GPU."""

    process: Count
    gpu: Count


class Area(Record):
    """A mapping, or a window of a boundless one."""

    address: Count
    size: Annotated[int, Meta(gt=0, le=LARGEST_AREA)]
    writable: bool
    label: str
    home: Count | None
    uncached: bool
    #: What it holds at the checkpoint. The rest is zero until a step patches it.
    initial: list[Patch] = []
    #: Its pages moved at kernels' faults. `home` is where the first kernel left some of them.
    migrates: bool = False


class Launch(Record):
    number: Count | None
    name: Count
    packet_address: Count
    queue_address: Count
    dispatch_id: Count
    wave_instructions: Count = 0
    #: It needed the program while it ran.
    talks: bool = False
    #: It neither faulted nor was cancelled.
    finished: bool = False
    #: It went through the model, so what overlapped it would do so on the GPU too.
    timed: bool = False


class Step(Record):
    """A launch or a transfer after the checkpoint. It follows all steps that had ended by then."""

    start_ns: Count
    end_ns: Count
    space: Count
    areas: list[Count] = []
    #: What the host or a DMA engine has changed in the memory that it uses.
    patches: list[Patch] = []
    launch: Launch | None = None
    #: The address and size of a transfer into device memory that ends here.
    transfer: tuple[Count, Count] | None = None
    changes_code: bool = False


class Annotation(Record):
    """The begin or end of a roctx range, or a mark."""

    kind: AnnotationKind
    process: Count
    thread: Count
    name: str
    id: Count
    nested: bool
    next_kernel: Count


class Place(Record):
    address: Count
    size: Count
    home: Count | None


class Use(Record):
    place: Place
    start: Address
    end: Address
    access: Annotated[int, Meta(ge=0, le=4)]


class Footprint(Record):
    uses: list[Use]
    groups: Annotated[int, Meta(ge=1)]


class Cache(Record):
    shape: str
    accesses: Count
    content: Blob | bytes


class Model(Record):
    """See `timing.saved_state`."""

    caches: dict[str, Cache]
    l2_is_stale: bool
    #: For each space.
    placed: list[list[tuple[Place, Address]]]
    used: tuple[Count, Count]
    next_simds: list[Count]
    candidates: list[Count]
    saved_sectors: list[Count]


class Recording(Record):
    """Work that can be done again with no program."""

    #: Launches refer to these by their place.
    names: list[str] = []
    spaces: list[Space] = []
    areas: list[Area] = []
    steps: list[Step] = []
    annotations: list[Annotation] = []
    #: Code objects that have line tables, each with its process.
    code: list[tuple[Count, Blob | bytes]] = []
    start_ns: Count = 0


class Stored(Record):
    offset: Count
    content: Blob | bytes


class Guest(Record):
    """The whole machine of a full-system run. See `guest.snapshot`."""

    state: Blob | bytes
    ram: list[Stored]
    gpu_memory: list[Stored]


class Index(Record):
    wavetank: str
    program: Program
    #: Each parameter of the GPU.
    gpu: dict[str, bool | int | str]
    gpu_count: Annotated[int, Meta(ge=1, le=1024)]
    #: The checkpoint lies just before this kernel.
    number: Count = 0
    earlier: list[Earlier] = []
    uploads: list[Upload] = []
    #: For each space, what was touched lately. That serves caches of any shape.
    footprints: list[list[Footprint]] = []
    #: The models of the GPUs whose models had run.
    models: dict[Count, Model] = {}
    recording: Recording = field(default_factory=Recording)
    #: The run was not cut short by a signal.
    complete: bool = False
    #: In place of the recording.
    guest: Guest | None = None


def inconsistency(index: Index) -> str | None:
    """What refers to something that the index does not have, or is impossible."""
    recording = index.recording
    launches = [step.launch for step in recording.steps if step.launch]
    references = {
        "name": (
            [it.name for it in index.earlier] + [it.name for it in launches],
            len(recording.names),
        ),
        "space": ([step.space for step in recording.steps], len(recording.spaces)),
        "area": ([it for step in recording.steps for it in step.areas], len(recording.areas)),
        "GPU": ([*(space.gpu for space in recording.spaces), *index.models], index.gpu_count),
    }
    for what, (numbers, count) in references.items():
        if max(numbers, default=-1) >= count:
            return f"its index lacks {what} {max(numbers)}"
    for use in (use for space in index.footprints for it in space for use in it.uses):
        if not 0 <= use.end - use.start <= (_LARGEST_CODE if use.access == _FETCH else use.end):
            return f"a kernel cannot have used the addresses from {use.start:#x} to {use.end:#x}"
    return None
