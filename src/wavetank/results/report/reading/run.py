"""A results folder, read back. Its run may still be going on, or have been killed."""

import json
import shlex
import tomllib
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from typing import Any

import msgspec

from wavetank.binary.reading import printable
from wavetank.config import GpuConfig, load_gpu
from wavetank.config.kinds import Policy
from wavetank.config.parameters import PARAMETERS
from wavetank.errors import UsageError, WavetankError
from wavetank.plurals import counted
from wavetank.results.folder import CONFIG, FORMAT_VERSION, KERNELS, PROFILE, RUN
from wavetank.results.paging import PagingTotals
from wavetank.results.report.reading.calls import Calls
from wavetank.results.report.reading.listing import Listings


class _Description(msgspec.Struct):
    format_version: int
    command: list[str] = []
    finished: bool = False
    repeatable: bool = True
    exit_status: int | None = None
    kernels: int | None = None
    faults: list[str] = []
    paging: PagingTotals | None = None


class Run:
    def __init__(self, path: Path) -> None:
        self.path, self.title = path, printable(str(path))
        self._description = _describe(path)
        self.command = printable(shlex.join(self._description.command))
        #: The GPU's parameters, as they are written.
        self.settings = _settings(path / CONFIG)
        self.gpu = _gpu(path / CONFIG, self.settings)
        self.calls = Calls.read(path / KERNELS)
        self.listings = Listings(path / PROFILE, self.gpu)

    @cached_property
    def kernels(self) -> dict[str, Calls]:
        """The calls of each name, those that took longest first."""
        return {calls.text("name", 0): calls for calls in self.calls.grouped("name")}

    def flaws(self) -> Iterator[str]:
        """Why these may not be all the kernels that the program was to run."""
        description = self._description
        if not description.finished:
            yield "The run did not finish, so kernels may be missing."
        elif description.exit_status:
            yield f"The program exited with status {description.exit_status}."
        if description.kernels not in (None, len(self.calls)):
            yield f"{KERNELS} has {counted(len(self.calls), 'row')}, not {description.kernels}."
        if failed := len(self.calls) - len(self.calls.where("status", "finished")):
            yield f"{counted(failed, 'call')} faulted or did not end."
        if not len(self.calls):
            yield "No kernel ran."

    def notes(self) -> Iterator[str]:
        """What a reader must know before trusting the figures."""
        yield from self.flaws()
        yield from (printable(fault.partition("\n")[0]) for fault in self._description.faults[:3])
        calls = self.calls
        functional, sampled = (len(calls.where("mode", it)) for it in ("functional", "sampled"))
        if 0 < functional == len(calls):
            yield "No kernel was timed. For times, bounds and stalls, run with --mode timing."
        elif functional:
            yield f"{counted(functional, 'call')} ran functionally, and no time includes them."
        if sampled:
            yield f"Sampling estimated the time and the counters of {counted(sampled, 'call')}."
        if self._description.paging:
            yield self._description.paging.sentence()
        if not self._description.repeatable:
            yield "The host's speed decided how kernels overlapped, so another run may differ."
        if self.listings.trouble and calls.are_timed.any():
            yield f"{PROFILE} {self.listings.trouble}, so stalls have no instructions or lines."


def _describe(folder: Path) -> _Description:
    path = folder / RUN
    if not path.is_file():
        raise UsageError(f"{folder} is not a results folder: it has no {RUN}")
    try:
        # Python's own reader takes the escapes of a command that is not UTF-8.
        description = msgspec.convert(json.loads(path.read_bytes()), _Description)
    except (ValueError, msgspec.ValidationError) as error:
        raise WavetankError(f"{path} is damaged: {error}") from None
    if (version := description.format_version) != FORMAT_VERSION:
        raise WavetankError(f"{path} is of format {version}; this wavetank reads {FORMAT_VERSION}")
    return description


def _settings(path: Path) -> dict[str, Any]:
    try:
        groups = tomllib.loads(path.read_text(encoding="utf-8"))
    except ValueError as error:
        raise WavetankError(f"{path} is damaged: {error}") from None
    settings: dict[str, Any] = {}
    for group, members in groups.items():
        if isinstance(members, dict):
            settings |= {f"{group}.{key}": value for key, value in members.items()}
        else:
            settings[group] = members
    return settings


def _gpu(path: Path, settings: dict[str, Any]) -> GpuConfig:
    """A policy's file may be gone, or on another machine, and no figure needs it."""
    policies = {key for key, it in PARAMETERS.items() if isinstance(it.kind, Policy)}
    wanted = {key: value for key, value in settings.items() if key not in policies}
    try:
        return load_gpu(str(wanted.pop("target", None)), wanted)
    except UsageError as error:
        raise WavetankError(f"{path} is damaged: {error}") from None
