"""Why there is no checkpoint, in the same words for a program's and for a whole machine's."""

from wavetank.errors import WavetankError

ENDED_EARLY = "no checkpoint was written: the program ended before it"


def only_one(next_kernel: int) -> str:
    return f"a run makes one checkpoint, so none before kernel {next_kernel}"


def never_asked() -> WavetankError:
    return WavetankError(
        "no checkpoint was written: the program did not ask for one, "
        "and --checkpoint-at-kernel was not given"
    )


def not_reached(number: int, how_far: str) -> WavetankError:
    return WavetankError(f"no checkpoint was written at kernel {number}: {how_far}")


def no_boundary(number: int | None) -> WavetankError:
    return WavetankError(
        f"there can be no checkpoint at kernel {number}: "
        "the kernels before it do not end until later ones have begun"
    )
