"""Compiles, for a form, the function that gives its results their never-written bits.

A register's *taint* has a 1 for each bit that depends on memory that was never written.
"""

import functools

from wavetank.checks.footprint import footprint_of, is_matrix
from wavetank.checks.options import Checking
from wavetank.checks.taint import accesses, arithmetic, matrix
from wavetank.checks.taint.rules import Rule
from wavetank.checks.taint.wave import TaintWave
from wavetank.engine.handlers.frame import RESULT, Frame, build_handler
from wavetank.engine.native import load_function
from wavetank.ir.control import give
from wavetank.ir.values import constant
from wavetank.isa.registry import Form
from wavetank.isa.semantics.scalar.arithmetic import compute
from wavetank.isa.semantics.vector.lowering import execute


@functools.cache
def taint_function(checking: Checking, form: Form, rule: Rule) -> int:
    """It is called as a handler is, before the instruction runs, and returns."""

    def body(frame: Frame) -> None:
        wave = TaintWave(checking, frame)
        if footprint_of(form).accesses:
            accesses.spread(checking, frame, form, rule)
        elif is_matrix(form):
            matrix.spread(wave, *form.arguments)
        elif form.function is execute:
            arithmetic.spread_vector(wave, rule, *form.arguments)
        elif form.function is compute:
            arithmetic.spread_scalar(wave, rule, *form.arguments)
        elif rule is Rule.MOVES:
            arithmetic.spread_by_moving(wave, form)
        elif rule is Rule.BRANCHES:
            arithmetic.check_branch(wave, form)
        else:
            arithmetic.spread_over_masks(wave, rule, form)
        give(constant(0, RESULT))

    return load_function(build_handler(body), "checks")
