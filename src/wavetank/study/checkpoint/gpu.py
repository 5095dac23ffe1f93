"""The GPU that a checkpoint is resumed on."""

import os
from collections.abc import Mapping
from pathlib import Path

from wavetank.binary.choice import choose_gpu
from wavetank.config import GpuConfig, load_gpu, preset_names
from wavetank.config.kinds import Policy, Value
from wavetank.config.parameters import PARAMETERS, PRESET_OF_TARGET
from wavetank.errors import UsageError, WavetankError
from wavetank.study.checkpoint.file import Checkpoint


def parameters_of(gpu: GpuConfig) -> dict[str, Value]:
    return {key: parameter.value_in(gpu) for key, parameter in PARAMETERS.items()}


def policy_files(parameters: Mapping[str, Value]) -> dict[str, str]:
    """The parameters that name a file of the user's."""
    kinds = ((key, str(value), PARAMETERS[key].kind) for key, value in parameters.items())
    return {key: it for key, it, kind in kinds if isinstance(kind, Policy) and it not in kind.words}


def gpu_for(
    checkpoint: Checkpoint, requested: str | os.PathLike[str] | None, settings: Mapping[str, object]
) -> GpuConfig:
    """The GPU that was asked for, or else the checkpoint's own, with `settings` applied."""
    if requested is not None:
        gpu = load_gpu(requested, settings)
        check_target(checkpoint, gpu)
        return gpu
    recorded = checkpoint.index.gpu
    target, name = recorded.get("target"), recorded.get("name")
    if target not in PRESET_OF_TARGET:
        raise WavetankError(
            f"the checkpoint {checkpoint.name} is for {target!r}, an unknown target"
        )
    # A parameter that is newer than the checkpoint gets the preset's value.
    preset = str(name) if name in preset_names() else str(target)
    preset = preset if load_gpu(preset).target == target else str(target)
    kept = {key: recorded[key] for key in PARAMETERS if key in recorded and key not in settings}
    if files := policy_files(kept):
        key, path = next(iter(files.items()))
        raise UsageError(
            f"the checkpoint was made with the file {path!r} as {key}, and no code is run on a "
            f"checkpoint's word; choose with --set {key}=..., or with --gpu"
        )
    del kept["target"]
    return load_gpu(preset, kept | dict(settings))


def gpu_to_restore(
    checkpoint: Checkpoint,
    program: Path,
    requested: str | None,
    settings: Mapping[str, object],
    variables: Mapping[str, str] | None,
) -> GpuConfig:
    """The same, for a program that must have code for it."""
    gpu = gpu_for(checkpoint, requested, settings)
    try:
        choose_gpu(program, gpu.target, None, variables)
    except WavetankError as error:
        raise WavetankError(
            f"the checkpoint {checkpoint.name} is for {gpu.target}: {error}"
        ) from None
    return gpu


def check_target(checkpoint: Checkpoint, gpu: GpuConfig) -> None:
    if (target := checkpoint.index.gpu.get("target")) != gpu.target:
        raise WavetankError(
            f"the checkpoint {checkpoint.name} holds code for {target}, "
            f"and cannot run on {gpu.name}, which is {gpu.target}"
        )
