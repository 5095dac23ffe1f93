"""The model's events: for each few cycles to come, which SIMDs and dispatchers have work then."""

from wavetank.ir.control import when
from wavetank.ir.memory import View, load, store
from wavetank.ir.operations import clamp
from wavetank.ir.types import u64
from wavetank.ir.values import Value
from wavetank.timing.state import BUCKET_CYCLES, WHEEL_BUCKETS


def bucket_of(time: Value) -> Value:
    return time // BUCKET_CYCLES % WHEEL_BUCKETS


def words_of(model: View, bucket: Value) -> Value:
    return model.wheel + bucket * model.wheel_words * u64.size


def schedule(model: View, number: Value, time: Value) -> None:
    """Visit a SIMD or, after those, a die. A visit comes early if its time is beyond the wheel."""
    bucket = bucket_of(clamp(time, model.now, model.now + (WHEEL_BUCKETS - 1) * BUCKET_CYCLES))
    word = words_of(model, bucket) + number // 64 * u64.size
    store(word, load(word, u64) | 1 << number % 64)
    model.set_element("wheel_used", bucket, 1)


def wake(model: View, sleeper: View, number: Value, time: Value) -> None:
    """Visit no later than `time`."""
    with when(time < sleeper.wake):
        sleeper.wake = time
        schedule(model, number, time)


def is_due(model: View, time: Value) -> Value:
    return time < model.now + BUCKET_CYCLES


def die_number(model: View, die: Value) -> Value:
    settings = model.part("settings")
    return settings.cu_count * settings.cu_simds + die.to(u64)
