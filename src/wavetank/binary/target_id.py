"""Target ids, such as `gfx90a:sramecc+:xnack-`: what code was built for, and where it runs."""

from dataclasses import dataclass

from wavetank.binary.reading import printable

#: EF_AMDGPU_MACH of gfx8 and later, from LLVM's AMDGPUUsage.
_PROCESSORS = {
    0x28: "gfx801", 0x29: "gfx802", 0x2A: "gfx803", 0x2B: "gfx810", 0x2C: "gfx900",
    0x2D: "gfx902", 0x2E: "gfx904", 0x2F: "gfx906", 0x30: "gfx908", 0x31: "gfx909",
    0x32: "gfx90c", 0x33: "gfx1010", 0x34: "gfx1011", 0x35: "gfx1012", 0x36: "gfx1030",
    0x37: "gfx1031", 0x38: "gfx1032", 0x39: "gfx1033", 0x3C: "gfx805", 0x3D: "gfx1035",
    0x3E: "gfx1034", 0x3F: "gfx90a", 0x40: "gfx940", 0x41: "gfx1100", 0x42: "gfx1013",
    0x43: "gfx1150", 0x44: "gfx1103", 0x45: "gfx1036", 0x46: "gfx1101", 0x47: "gfx1102",
    0x48: "gfx1200", 0x4A: "gfx1151", 0x4B: "gfx941", 0x4C: "gfx942", 0x4E: "gfx1201",
    0x4F: "gfx950", 0x51: "gfx9-generic", 0x52: "gfx10-1-generic", 0x53: "gfx10-3-generic",
    0x54: "gfx11-generic", 0x55: "gfx1152", 0x58: "gfx1153", 0x59: "gfx12-generic",
    0x5F: "gfx9-4-generic",
}  # fmt: skip
_MACHINE_MASK = 0xFF

#: The simulated processors that run each generic target's code.
_GENERIC = {"gfx9-generic": ("gfx900", "gfx902", "gfx906"), "gfx9-4-generic": ("gfx942",)}

#: The processors that have SRAM ECC. In a simulated GPU it is always on.
_WITH_SRAM_ECC = ("gfx906", "gfx908", "gfx90a", "gfx940", "gfx941", "gfx942", "gfx950")

_V3_XNACK, _V3_SRAM_ECC = 0x100, 0x200
_V4_XNACK_SHIFT, _V4_SRAM_ECC_SHIFT = 8, 10
#: By a feature's two bits: unsupported, either, off, on.
_V4_SETTINGS = (None, None, False, True)


@dataclass(frozen=True)
class TargetId:
    """A processor, and the features that code needs on (True) or off (False); None for either."""

    processor: str
    sramecc: bool | None = None
    xnack: bool | None = None

    @classmethod
    def parse(cls, text: str) -> "TargetId":
        processor, *features = text.split(":")
        settings = {feature[:-1]: feature.endswith("+") for feature in features}
        return cls(printable(processor), settings.get("sramecc"), settings.get("xnack"))

    @classmethod
    def from_elf_flags(cls, flags: int, code_object_version: int) -> "TargetId":
        machine = flags & _MACHINE_MASK
        processor = _PROCESSORS.get(machine, f"unknown-{machine:#x}")
        if code_object_version == 3:
            sramecc = bool(flags & _V3_SRAM_ECC) if processor in _WITH_SRAM_ECC else None
            return cls(processor, sramecc, bool(flags & _V3_XNACK))
        shifts = (_V4_SRAM_ECC_SHIFT, _V4_XNACK_SHIFT)
        return cls(processor, *(_V4_SETTINGS[flags >> shift & 0b11] for shift in shifts))

    def __str__(self) -> str:
        features = (("sramecc", self.sramecc), ("xnack", self.xnack))
        settings = (f":{name}{'+' if on else '-'}" for name, on in features if on is not None)
        return self.processor + "".join(settings)

    @property
    def generic(self) -> bool:
        return self.processor in _GENERIC

    @property
    def portable(self) -> bool:
        """SPIR-V, which is not machine code: the runtime compiles it for whatever GPU it finds."""
        return self.processor == "amdgcnspirv"

    def is_for(self, processor: str) -> bool:
        """Whether this is code in that processor's instruction set, whatever its features."""
        return processor in _GENERIC.get(self.processor, (self.processor,))

    def runs_on(self, processor: str, xnack: bool | None = None) -> bool:
        """Whether a simulated GPU runs this code, with XNACK on, off, or as the code needs it."""
        xnack_fits = xnack is None or self.xnack in (None, xnack)
        return self.is_for(processor) and self.sramecc is not False and xnack_fits
