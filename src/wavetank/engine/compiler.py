"""Turns a module of LLVM IR into position-independent machine code for this host."""

import functools
from typing import Any

import llvmlite.binding as llvm

from wavetank.engine.linker import Image
from wavetank.ir.host import host


@functools.cache
def _target_machine() -> Any:
    llvm.initialize_native_target()
    llvm.initialize_native_asmprinter()
    llvm.initialize_native_asmparser()
    # Checks that nearly always pass are cheapest as one branch each.
    llvm.set_option("", "-x86-br-merging-base-cost=-1")
    if cpu := host().forced_cpu:
        features = ""
    else:
        cpu, features = llvm.get_host_cpu_name(), llvm.get_host_cpu_features().flatten()
    # A careful function would clear the upper halves of the registers that it has to keep.
    features = f"{features},-vzeroupper".lstrip(",")
    return llvm.Target.from_default_triple().create_target_machine(
        cpu=cpu, features=features, opt=1, reloc="pic", codemodel="small"
    )


def compile_module(text: str) -> bytes:
    """The packed image of a module."""
    machine = _target_machine()
    module = llvm.parse_assembly(text, llvm.create_context())
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    module.verify()
    # Code generation takes most of the time, and further passes gain nothing on code this plain.
    passes = llvm.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_aggressive_dce_pass()
    passes.add_instruction_combine_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, llvm.create_pass_builder(machine, llvm.create_pipeline_tuning_options()))
    return Image.of(machine.emit_object(module)).packed()
