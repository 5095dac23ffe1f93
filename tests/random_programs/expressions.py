"""Random C++ expressions that have one right value, whatever their variables hold.

They are built from the operations of prelude.hpp and from IEEE 754's correctly rounded ones.
"""

import random
from collections.abc import Mapping, Sequence

INTEGERS = ("i8", "u8", "i16", "u16", "i32", "u32", "i64", "u64")
FLOATS = ("f16", "f32", "f64")
ARRAY_SIZE = 16

# In a pattern, each {} is an operand of the result's type.
_INTEGER_PATTERNS = (
    *(f"{name}({{}}, {{}})" for name in ("add", "subtract", "multiply") * 3),
    *(f"{name}({{}}, {{}})" for name in ("shift_left", "shift_right", "smaller", "larger") * 2),
    *(f"{name}({{}}, {{}})" for name in ("multiply_high", "quotient", "modulo", "rotate")),
    *(f"{name}({{}})" for name in ("count_ones", "leading_zeros", "trailing_zeros")),
    *(f"{name}({{}})" for name in ("magnitude", "reverse_bits", "reverse_bytes")),
    *("{} & {}", "{} | {}", "{} ^ {}") * 2,
    "~{}",
    "add_saturating({}, {})",
)
_HALF_PATTERNS = ("{} + {}", "{} - {}", "{} * {}", "-{}", "smaller({}, {})", "larger({}, {})")
_FLOAT_PATTERNS = (
    *_HALF_PATTERNS * 2,
    *(f"{name}({{}})" for name in ("fabs", "floor", "ceil", "trunc", "rint", "nearest")),
    *(f"{name}({{}}, {{}})" for name in ("minimum", "maximum", "with_sign")),
    *("{} / {}", "std::fma({}, {}, {})") * 2,
)
_PATTERNS = {
    **dict.fromkeys(INTEGERS, _INTEGER_PATTERNS),
    "f16": _HALF_PATTERNS,
    "f32": _FLOAT_PATTERNS,
    "f64": _FLOAT_PATTERNS,
}
_TABLES = {
    **dict.fromkeys(INTEGERS, "integers"),
    "f16": "halves",
    "f32": "floats",
    "f64": "doubles",
}
_COMPARISONS = ("<", "<=", ">", ">=", "==", "!=")


def random_type(source: random.Random) -> str:
    """Any type, but most often those that GPU programs use most."""
    return source.choice((*INTEGERS, *FLOATS, "i32", "u32", "f32", "f32", "f32", "f64"))


def table_entry(type_name: str, index: str) -> str:
    return f"{type_name}(tables.{_TABLES[type_name]}[u32({index}) % TABLE_SIZE])"


class Expressions:
    """Makes expressions over a function's variables and arrays, which map names to types."""

    def __init__(
        self, source: random.Random, variables: Mapping[str, str], arrays: Mapping[str, str]
    ) -> None:
        self._random = source
        self._variables = variables
        self._arrays = arrays

    def value(self, type_name: str, depth: int) -> str:
        if depth <= 0:
            return self._leaf(type_name)
        forms = (self._operation, self._conversion, self._selection, self._load)
        (form,) = self._random.choices(forms, weights=(12, 3, 1, 1))
        return f"{type_name}({form(type_name, depth - 1)})"

    def condition(self, depth: int) -> str:
        match self._random.randrange(6) if depth > 0 else None:
            case 0:
                joint = self._random.choice(("&&", "||", "!="))
                return f"({self.condition(depth - 1)} {joint} {self.condition(depth - 1)})"
            case 1:
                return f"!{self.condition(depth - 1)}"
            case 2:
                return f"bool({self.value('u32', depth - 1)} & {1 << self._random.randrange(8)})"
        type_name = self._random.choice(list(self._variables.values()))
        left, right = self._variable(type_name), self.value(type_name, depth - 1)
        return f"({left} {self._random.choice(_COMPARISONS)} {right})"

    def element(self, array: str) -> str:
        return f"{array}[{self.value('u32', 1)} % {ARRAY_SIZE}]"

    def _operation(self, type_name: str, depth: int) -> str:
        pattern = self._random.choice(_PATTERNS[type_name])
        depths = [depth, *(self._random.randint(0, depth) for _ in range(pattern.count("{}") - 1))]
        self._random.shuffle(depths)
        return pattern.format(*(self.value(type_name, depth) for depth in depths))

    def _conversion(self, type_name: str, depth: int) -> str:
        origin = random_type(self._random)
        return _convert(self.value(origin, depth), origin, type_name)

    def _selection(self, type_name: str, depth: int) -> str:
        chosen, otherwise = self.value(type_name, depth), self._leaf(type_name)
        return f"{self.condition(depth)} ? {chosen} : {otherwise}"

    def _load(self, type_name: str, depth: int) -> str:
        if self._random.random() < 0.5:
            return table_entry(type_name, self.value("u32", depth))
        array = self._random.choice(list(self._arrays))
        return _convert(self.element(array), self._arrays[array], type_name)

    def _leaf(self, type_name: str) -> str:
        if self._random.random() < 0.75:
            return self._variable(type_name)
        return f"{type_name}({self._random.choice(self._constants(type_name))})"

    def _variable(self, type_name: str) -> str:
        weights = [6 if own == type_name else 1 for own in self._variables.values()]
        (name,) = self._random.choices(list(self._variables), weights)
        return _convert(name, self._variables[name], type_name)

    def _constants(self, type_name: str) -> Sequence[str]:
        """Some that the ISA encodes inline, some that need a literal, and masks."""
        if type_name in FLOATS:
            inline = self._random.choice((0.0, 0.5, 1.0, 2.0, 4.0, -0.5, -1.0, -2.0, -4.0))
            return [f"{inline}f", f"{self._random.uniform(-9, 9):.4f}f"]
        mask = (1 << self._random.choice((4, 8, 16, 24, 31, 32))) - 1
        return [
            str(self._random.randint(-16, 64)),
            str(self._random.choice((8, 16, 24))),
            f"{mask:#x}ull",
            f"{self._random.getrandbits(64):#x}ull",
        ]


def _convert(text: str, origin: str, type_name: str) -> str:
    if origin == type_name:
        return text
    # A direct conversion to f16 rounds once with some compilers and twice with others.
    if "f16" in (origin, type_name) and "f32" not in (origin, type_name):
        return _convert(_convert(text, origin, "f32"), "f32", type_name)
    if origin in FLOATS and type_name in INTEGERS:
        return f"to_integer<{type_name}>({text})"
    return f"{type_name}({text})"
