"""Points a buffer instruction's descriptor and address registers at the test's memory."""

from tests.isa.memory import patterns
from tests.isa.memory.reference.buffer import Resource
from tests.support.wave import ones

SHAPE = {"memory": 2 * patterns.REGION, "lds": patterns.REGION}
_STRIDE = 48


def aim(wave, statement, positions, **fields):
    """Aims an instruction that has `offen`, and `idxen` or not, with all lanes in range."""
    *_, vector, descriptor, scalar = statement.operands
    if not scalar.isdigit():
        wave.set(scalar, 32)
    start = wave.get(scalar) + statement["offset"]
    resource = Resource(base=wave.memory.base - start, records=start + patterns.REGION, **fields)
    resource.stride = _STRIDE
    wave.set(descriptor, int(resource))
    for lane, position in positions.items():
        index, offset = divmod(position, _STRIDE)
        wave.set(vector, index | offset << 32 if statement["idxen"] else position, lane)


def arrange(wave, statement, scalar_offset=0, indices=(), offsets=(), **fields):
    """Sets everything by hand. The buffer starts where the memory does."""
    *_, vector, descriptor, scalar = statement.operands
    wave.set(descriptor, int(Resource(**{"base": wave.memory.base} | fields)))
    wave.set(scalar, scalar_offset)
    parts = [part for part, key in ((indices, "idxen"), (offsets, "offen")) if statement[key]]
    for lane, values in enumerate(zip(*parts, strict=True)):
        words = (int(value) & ones(32) for value in values)
        wave.set(vector, sum(word << 32 * place for place, word in enumerate(words)), lane)
