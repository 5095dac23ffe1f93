"""What a user can ask of a trace, and the files that it has."""

from typing import NamedTuple

from wavetank.errors import UsageError

CTF_FOLDER, PERFETTO_FILE, TIMELINE_FILE = "ctf", "trace.pftrace", "timeline.bin"
CTF_FILES = ("metadata", "stream")
ANALYSES_FILE = "trace-compass.xml"
CSV_FILES = (
    "kernel_trace.csv",
    "kernel_stats.csv",
    "counter_collection.csv",
    "memory_copy_trace.csv",
    "page_migration_trace.csv",
    "hip_api_trace.csv",
    "hsa_api_trace.csv",
    "marker_api_trace.csv",
)


class Format(NamedTuple):
    #: Its class in the package `formats`, which only the process that writes the trace imports.
    writer: str
    files: tuple[str, ...]


FORMATS = {
    "ctf": Format("ctf:CtfWriter", (*(f"{CTF_FOLDER}/{it}" for it in CTF_FILES), ANALYSES_FILE)),
    "perfetto": Format("perfetto:PerfettoWriter", (PERFETTO_FILE,)),
    "csv": Format("rocprof_csv:CsvWriter", CSV_FILES),
}


class TraceOptions(NamedTuple):
    formats: frozenset[str]
    #: Perfetto's trace is to show each wave on its compute unit.
    waves: bool = False


def files_of(formats: list[str]) -> list[str]:
    own = [name for each in formats if each in FORMATS for name in FORMATS[each].files]
    return [*own, TIMELINE_FILE] if own else []


def parse_trace(lists: list[str] | None, *, waves: bool, timed: bool) -> TraceOptions | None:
    """From each `--trace` of a command line, and its `--trace-waves`."""
    formats = frozenset(name.strip() for each in lists or () for name in each.split(","))
    if unknown := formats.difference(FORMATS):
        raise UsageError(f"--trace has no format {min(unknown)!r}; it takes {','.join(FORMATS)}")
    if waves and "perfetto" not in formats:
        raise UsageError("--trace-waves needs --trace perfetto")
    if waves and not timed:
        raise UsageError("--trace-waves needs --mode timing: only the model has compute units")
    return TraceOptions(formats, waves) if formats else None
