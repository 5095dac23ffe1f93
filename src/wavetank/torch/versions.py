"""The versions of PyTorch and Triton whose private interfaces `private` is written for."""

from importlib import metadata
from typing import NoReturn

from wavetank.errors import WavetankError

VERSIONS = {"torch": "2.13.0", "triton": "3.7.1"}


def check_versions() -> None:
    for package, wanted in VERSIONS.items():
        try:
            found = metadata.version(package)
        except metadata.PackageNotFoundError:
            found = "not installed"
        if found.partition("+")[0] != wanted:
            pins = " ".join(f"{name}=={version}" for name, version in VERSIONS.items())
            raise WavetankError(
                f"the simulated GPU needs {package} {wanted}, and this Python's is {found}: "
                f"install {pins}, as docs/ml.md shows"
            )


def accept_or_refuse_later() -> bool:
    """With other versions a script may use the CPU, and is stopped when it asks for a GPU."""
    import torch

    try:
        check_versions()
    except WavetankError as error:
        message = str(error)
    else:
        return True
    from wavetank.torch.callers import for_scripts

    def refuse(*arguments: object, **options: object) -> NoReturn:
        raise WavetankError(message)

    for module in filter(None, (torch.cuda, getattr(torch, "accelerator", None))):
        for name in ("is_available", "device_count", "current_accelerator"):
            if hasattr(module, name):
                setattr(module, name, for_scripts(refuse, getattr(module, name)))
    torch.cuda._lazy_init = refuse
    return False
