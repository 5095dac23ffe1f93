"""The model's events: for each few cycles to come, which SIMDs and dispatchers have work then.

A visit comes early if its time is beyond the wheel.
"""

from wavetank.ir.control import when
from wavetank.ir.memory import View, load, store
from wavetank.ir.operations import clamp
from wavetank.ir.types import u64
from wavetank.ir.values import Value
from wavetank.timing.model import slots
from wavetank.timing.state import BUCKET_CYCLES, WHEEL_BUCKETS


def bucket_of(time: Value) -> Value:
    return time // BUCKET_CYCLES % WHEEL_BUCKETS


def words_of(model: View, bucket: Value) -> Value:
    return model.wheel + bucket * model.bucket_words * u64.size


def die_words_of(model: View, bucket: Value) -> Value:
    return words_of(model, bucket) + model.simd_words * u64.size


def is_due(model: View, time: Value) -> Value:
    return time < model.now + BUCKET_CYCLES


def schedule_simd(model: View, simd: View, time: Value) -> None:
    _set_bit(words_of(model, _use_bucket(model, time)), simd.number.to(u64))


def wake_simd(model: View, simd: View, key: Value) -> None:
    """Visit no later than the time in a slot's key."""
    with when(key < simd.next):
        simd.next = key
        schedule_simd(model, simd, slots.time_of(key))


def wake_die(model: View, die: View, number: Value, time: Value) -> None:
    """Visit no later than `time`."""
    with when(time < die.wake):
        die.wake = time
        _set_bit(die_words_of(model, _use_bucket(model, time)), number.to(u64))


def _use_bucket(model: View, time: Value) -> Value:
    now = model.now
    bucket = bucket_of(clamp(time, now, now + (WHEEL_BUCKETS - 1) * BUCKET_CYCLES))
    model.set_element("wheel_used", bucket, 1)
    return bucket


def _set_bit(words: Value, number: Value) -> None:
    word = words + number // 64 * u64.size
    store(word, load(word, u64) | 1 << number % 64)
