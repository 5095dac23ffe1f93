"""Turns a module of LLVM IR into position-independent machine code for this host."""

import functools
from typing import Any

import llvmlite.binding as llvm

from wavetank.binary.elf import ElfFile, Relocation, SectionType
from wavetank.binary.reading import structures
from wavetank.engine.host import host
from wavetank.errors import WavetankError

# ELF's SHF_ALLOC and R_X86_64_PC32.
_OCCUPIES_MEMORY, _PC_RELATIVE_32 = 2, 2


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
    return _link(ElfFile(memoryview(machine.emit_object(module))))


def _link(elf: ElfFile) -> bytes:
    """Lay an object file's sections end to end.

    LLVM's own loader gives each object whole pages, which puts all handlers in the same sets of
    the host's instruction cache; and with this one a warm run need not load LLVM at all.
    """
    image, places = bytearray(), {}
    for index, section in enumerate(elf.sections):
        if section.flags & _OCCUPIES_MEMORY:
            image += bytes(-len(image) % max(section.alignment, 1))
            places[index] = len(image)
            image += elf.section_data(section)
    for section in elf.sections_of(SectionType.RELOCATIONS):
        symbols = elf.symbols(elf.section(section.link))
        for relocation in structures(Relocation, elf.section_data(section)):
            symbol = symbols[relocation.symbol]
            if symbol.section not in places or relocation.type != _PC_RELATIVE_32:
                raise WavetankError(f"compiled code cannot be linked: it needs {symbol.name}")
            place = places[section.info] + relocation.address
            target = places[symbol.section] + symbol.address + relocation.addend
            image[place : place + 4] = (target - place).to_bytes(4, "little", signed=True)
    return bytes(image)
