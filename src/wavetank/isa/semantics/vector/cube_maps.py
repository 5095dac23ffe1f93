"""The face of a cube that a direction points at, and the place on it. Plain arithmetic."""

from wavetank.ir.types import f32
from wavetank.ir.values import Value, select
from wavetank.isa.semantics.vector.binding import valu


def _by_axis(x: Value, y: Value, z: Value, choices: tuple[Value, Value, Value]) -> Value:
    """The choice for the longest axis. A tie goes to the later one."""
    z_is_longest = (abs(z) >= abs(x)) & (abs(z) >= abs(y))
    return select(z_is_longest, choices[2], select(abs(y) >= abs(x), choices[1], choices[0]))


@valu(f32, f32, f32)
def v_cubeid_f32(x: Value, y: Value, z: Value) -> Value:
    return _by_axis(x, y, z, ((x < 0).to(f32), (y < 0).to(f32) + 2, (z < 0).to(f32) + 4))


@valu(f32, f32, f32)
def v_cubesc_f32(x: Value, y: Value, z: Value) -> Value:
    return _by_axis(x, y, z, (select(x < 0, z, -z), x, select(z < 0, -x, x)))


@valu(f32, f32, f32)
def v_cubetc_f32(x: Value, y: Value, z: Value) -> Value:
    return _by_axis(x, y, z, (-y, select(y < 0, -z, z), -y))


@valu(f32, f32, f32)
def v_cubema_f32(x: Value, y: Value, z: Value) -> Value:
    return _by_axis(x, y, z, (x, y, z)) * 2
