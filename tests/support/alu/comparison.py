"""The reference for the vector comparisons."""

import math
import operator

from tests.support.alu.formats import (
    FLOATS,
    INTEGERS,
    LANE_BIT,
    U32,
    SignalingNan,
    is_negative,
)
from tests.support.alu.operation import Implicit, Table

OPERATIONS = Table()

ORDERED = {
    "f": lambda a, b: False,
    "lt": operator.lt,
    "eq": operator.eq,
    "le": operator.le,
    "gt": operator.gt,
    "ge": operator.ge,
}
INTEGER_TESTS = ORDERED | {"ne": operator.ne, "t": lambda a, b: True}
FLOAT_TESTS = ORDERED | {
    "lg": lambda a, b: a < b or a > b,
    "o": lambda a, b: not (math.isnan(a) or math.isnan(b)),
}
OPPOSITES = {"f": "tru", "o": "u"}


def define(name, sources, test):
    exec_bit = Implicit("exec", LANE_BIT)
    OPERATIONS.define(f"v_cmp_{name}", LANE_BIT, sources, test)
    OPERATIONS.define(
        f"v_cmpx_{name}", [LANE_BIT, exec_bit], sources, lambda a, b: (test(a, b),) * 2
    )


def negated(test):
    return lambda a, b: not test(a, b)


def class_test(format_):
    def class_number(a):
        if math.isnan(a):
            return 0 if isinstance(a, SignalingNan) else 1
        size = (a != 0) + (abs(a) >= format_.smallest_normal) + math.isinf(a)
        return 5 - size if is_negative(a) else 6 + size

    return lambda a, mask: mask >> class_number(a) & 1


for suffix, type_ in INTEGERS.items():
    for name, test in INTEGER_TESTS.items():
        define(f"{name}_{suffix}", [type_, type_], test)

for suffix, format_ in FLOATS.items():
    define(f"class_{suffix}", [format_.keeping, U32], class_test(format_))
    for name, test in FLOAT_TESTS.items():
        define(f"{name}_{suffix}", [format_, format_], test)
        define(f"{OPPOSITES.get(name, 'n' + name)}_{suffix}", [format_, format_], negated(test))
