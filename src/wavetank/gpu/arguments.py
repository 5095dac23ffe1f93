"""Packs the values of a launch into the kernel's argument block, checking each."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from wavetank.arithmetic import round_up
from wavetank.binary.metadata import Argument
from wavetank.engine.launch import LDS_APERTURE, SCRATCH_APERTURE
from wavetank.errors import UsageError
from wavetank.gpu.geometry import Geometry
from wavetank.gpu.memory import Borrow, Buffer
from wavetank.gpu.module import Kernel
from wavetank.gpu.signature import Parameter, is_hidden

#: What only ROCm can serve gets these addresses, which are never mapped, so that its use is known.
RUNTIME_SERVICES = range(0x7000_0000_0000, 0x7001_0000_0000)

_SERVICES = ("printf_buffer", "hostcall_buffer", "heap_v1", "multigrid_sync_arg")
_POINTER_SIZE = 8
_LDS_ALIGNMENT = 128


class ArgumentBlock:
    """The arguments of one launch, and the LDS that it needs with them."""

    def __init__(self, kernel: Kernel, dynamic_lds: int) -> None:
        self.content = bytearray(kernel._code.kernarg_size)
        self.lds_size = int(kernel._code.descriptor.group_segment_fixed_size) + dynamic_lds
        self._kernel = kernel

    def add_values(self, values: tuple[object, ...], borrow: Borrow) -> None:
        self._borrow = borrow
        parameters = self._kernel._parameters
        if parameters is None:
            parameters = _laid_out_as_in_c(values)
        if len(values) != len(parameters):
            raise UsageError(
                f"{self._kernel.name} takes {len(parameters)} arguments, not {len(values)}"
            )
        for index, (parameter, value) in enumerate(zip(parameters, values, strict=True)):
            try:
                self._put(parameter.slot, self._encode(parameter, value, f"argument {index}"))
            except UsageError as error:
                raise UsageError(f"argument {index} of {self._kernel.name}: {error}") from None

    def add_hidden(self, geometry: Geometry, queue_address: int, **services: int) -> None:
        """Those that are not named here, such as the global offsets, stay 0."""
        static_lds = self._kernel._code.descriptor.group_segment_fixed_size
        values = dict.fromkeys(_SERVICES, RUNTIME_SERVICES.start) | {
            **services,
            "grid_dims": geometry.dimensions,
            "dynamic_lds_size": self.lds_size - static_lds,
            "shared_base": LDS_APERTURE >> 32,
            "private_base": SCRATCH_APERTURE >> 32,
            "queue_ptr": queue_address,
        }
        for axis, items, size in zip("xyz", geometry.grid, geometry.group, strict=True):
            values[f"block_count_{axis}"], values[f"remainder_{axis}"] = divmod(items, size)
            values[f"group_size_{axis}"] = size
        for slot in filter(is_hidden, self._kernel._code.arguments or ()):
            value = values.get(slot.value_kind.removeprefix("hidden_"), 0)
            self._put(slot, (value % (1 << 8 * slot.size)).to_bytes(slot.size, "little"))

    def _put(self, slot: Argument, content: bytes) -> None:
        end = slot.offset + slot.size
        self.content.extend(bytes(max(end - len(self.content), 0)))
        self.content[slot.offset : end] = content

    def _encode(self, parameter: Parameter, value: object, label: str) -> bytes:
        slot = parameter.slot
        if slot.value_kind == "dynamic_shared_pointer":
            return _integer(self._reserve_lds(value), slot.size)
        if slot.value_kind not in ("by_value", "global_buffer"):
            raise UsageError(f"wavetank cannot pass an argument of the kind {slot.value_kind}")
        if value is None or isinstance(value, Buffer | np.ndarray):
            if slot.size != _POINTER_SIZE or (parameter.number_type and not parameter.is_pointer):
                raise UsageError(f"it is {_described(parameter)}, not a pointer")
            return _integer(self._address(parameter, value, label), slot.size)
        if parameter.is_pointer:
            if not isinstance(value, int | np.uint64 | np.int64):
                raise UsageError(f"it takes an array, a buffer or an address, not {value!r}")
            return _integer(int(value), slot.size)
        return _by_value(parameter, value)

    def _address(
        self, parameter: Parameter, value: Buffer | NDArray[Any] | None, label: str
    ) -> int:
        if value is None:
            return 0
        if isinstance(value, Buffer):
            if not self._kernel._memory.holds(value):
                raise UsageError("the buffer belongs to another Gpu")
            _check_number_type(parameter, value.numpy().dtype)
            return value.address
        if value.dtype.hasobject or not value.dtype.isnative:
            raise UsageError(f"a GPU holds plain little-endian elements, not {value.dtype.str}")
        if not value.flags.forc:
            raise UsageError("the array is used in place, so it must be contiguous")
        _check_number_type(parameter, value.dtype)
        return self._borrow(value, label)

    def _reserve_lds(self, size: object) -> int:
        if not isinstance(size, int | np.integer) or size < 0:
            raise UsageError(f"it points to LDS, and takes a size in bytes, not {size!r}")
        offset = round_up(self.lds_size, _LDS_ALIGNMENT)
        self.lds_size = offset + int(size)
        return offset


def _by_value(parameter: Parameter, value: object) -> bytes:
    size, declared = parameter.slot.size, parameter.number_type
    if isinstance(value, np.generic):
        _check_number_type(parameter, value.dtype)
        content = value.tobytes()
    elif isinstance(value, int | float) and declared is not None and declared.kind == "f":
        content = np.array(value, declared).tobytes()
    elif isinstance(value, int):
        content = _integer(value, size)
    elif isinstance(value, float) and declared is None and size in (4, 8):
        content = np.array(value, f"f{size}").tobytes()
    else:
        content = _bytes_of(parameter, value)
    if len(content) != size:
        raise UsageError(f"it is {_described(parameter)}, and {value!r} has {len(content)} bytes")
    return content


def _bytes_of(parameter: Parameter, value: Any) -> bytes:
    try:
        return bytes(memoryview(value))
    except TypeError:
        raise UsageError(f"it is {_described(parameter)}, which {value!r} is not") from None


def _integer(value: int, size: int) -> bytes:
    try:
        return value.to_bytes(size, "little", signed=value < 0)
    except OverflowError:
        raise UsageError(f"{value} does not fit in {size} bytes") from None


def _check_number_type(parameter: Parameter, given: np.dtype[Any]) -> None:
    """Signs may differ. Bytes and records are taken for any type."""
    declared = parameter.number_type
    if declared is None or given.kind not in "fiu" or given.itemsize == 1:
        return
    if given.itemsize != declared.itemsize or (given.kind == "f") != (declared.kind == "f"):
        raise UsageError(f"it is {_described(parameter)}, which takes {declared}, not {given}")


def _described(parameter: Parameter) -> str:
    return f"a {parameter.type_name or 'value'} of {parameter.slot.size} bytes"


def _laid_out_as_in_c(values: tuple[object, ...]) -> tuple[Parameter, ...]:
    """With no metadata to go by, each value has its own size and is aligned to it."""
    parameters, offset = [], 0
    for value in values:
        if isinstance(value, np.generic):
            size, alignment = value.itemsize, value.dtype.alignment
        elif value is None or isinstance(value, Buffer | np.ndarray):
            size = alignment = _POINTER_SIZE
        else:
            raise UsageError(
                f"the kernel's metadata lists no arguments, so the size of {value!r} is unknown; "
                "give a NumPy scalar, such as numpy.int32(1)"
            )
        offset = round_up(offset, alignment)
        parameters.append(Parameter(Argument(None, offset, size, "by_value", None, None), None))
        offset += size
    return tuple(parameters)
