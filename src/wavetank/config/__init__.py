"""What a simulated GPU is made of: parameters, presets, GPU files and occupancy."""

from wavetank.config.loading import default_presets, load_gpu, parse_settings, preset_names
from wavetank.config.parameters import GpuConfig
from wavetank.config.writing import to_toml

__all__ = [
    "GpuConfig",
    "default_presets",
    "load_gpu",
    "parse_settings",
    "preset_names",
    "to_toml",
]
