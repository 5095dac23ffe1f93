"""Turns a module of LLVM IR into position-independent machine code for this host."""

import functools
import io
from typing import Any

import llvmlite.binding as llvm
from elftools.elf.constants import SH_FLAGS
from elftools.elf.elffile import ELFFile
from elftools.elf.enums import ENUM_RELOC_TYPE_x64
from elftools.elf.relocation import RelocationSection

from wavetank.engine.host import host
from wavetank.errors import WavetankError

_RELATIVE = {ENUM_RELOC_TYPE_x64[name] for name in ("R_X86_64_PC32", "R_X86_64_PLT32")}


@functools.cache
def _target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    if cpu := host().forced_cpu:
        features = ""
    else:
        cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    return llvm.Target.from_default_triple().create_target_machine(
        cpu=cpu, features=features, opt=1, reloc="pic", codemodel="small"
    )


def compile_module(text: str) -> bytes:
    """Machine code that begins with the module's function, and runs at any multiple of 64."""
    machine = _target_machine()
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # Code generation takes most of the time, and further passes gain nothing on code this plain.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return _link(ELFFile(io.BytesIO(machine.emit_object(module))))


def _link(elf: Any) -> bytes:
    """Lay an object file's sections end to end.

    LLVM's own loader gives each object whole pages, which puts all handlers in the same sets of
    the host's instruction cache; and with this one a warm run need not load LLVM at all.
    """
    sections = list(elf.iter_sections())
    image, places = bytearray(), {}
    for index, section in enumerate(sections):
        if section["sh_flags"] & SH_FLAGS.SHF_ALLOC:
            image += bytes(-len(image) % max(section["sh_addralign"], 1))
            places[index] = len(image)
            image += section.data()
    for section in sections:
        if isinstance(section, RelocationSection):
            for relocation in section.iter_relocations():
                symbol = sections[section["sh_link"]].get_symbol(relocation["r_info_sym"])
                if symbol["st_shndx"] not in places or relocation["r_info_type"] not in _RELATIVE:
                    raise WavetankError(f"compiled code cannot be linked: it needs {symbol.name}")
                place = places[section["sh_info"]] + relocation["r_offset"]
                target = places[symbol["st_shndx"]] + symbol["st_value"] + relocation["r_addend"]
                image[place : place + 4] = (target - place).to_bytes(4, "little", signed=True)
    return bytes(image)
