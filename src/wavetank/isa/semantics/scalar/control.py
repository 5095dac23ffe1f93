"""Branches, calls, barriers, traps and messages."""

from collections.abc import Callable

from wavetank.arithmetic import sign_extend
from wavetank.ir.control import when
from wavetank.ir.operations import count_ones
from wavetank.ir.types import i64, u32, u64
from wavetank.ir.values import Value, constant, select
from wavetank.isa.machine import State, Wave
from wavetank.isa.operands import EXEC, EXECZ, M0, S0, SCC, VCCZ, Binder, Operand
from wavetank.isa.registry import (
    Form,
    define,
    given,
    immediate,
    nothing,
    opcode,
    refuse,
    register,
    scalar,
    signed_immediate,
    source,
)
from wavetank.isa.stops import FaultKind, UnsupportedInstruction

_SLEEP_CYCLES = 64
_DEBUG_TRAP = 3
_MESSAGE_INTERRUPT = 1
#: Where MODE keeps the depth of the stack that fork and join use.
_STACK_POINTER_SHIFT = 29


def _is_backward(binder: Binder) -> bool:
    return sign_extend(binder.fields["simm16"], 16) < 0


@opcode(signed_immediate, _is_backward)
def s_branch(wave: Wave, distance: Operand, backward: bool) -> None:
    wave.branch(distance, backward=backward)


def _branch_if(wave: Wave, flag: Operand, value: int, distance: Operand, backward: bool) -> None:
    with when(wave.read(flag, u32) == value):
        wave.branch(distance, backward=backward)


_CONDITIONS = {
    "scc0": (SCC, 0),
    "scc1": (SCC, 1),
    "vccz": (VCCZ, 1),
    "vccnz": (VCCZ, 0),
    "execz": (EXECZ, 1),
    "execnz": (EXECZ, 0),
}
for _name, _condition in _CONDITIONS.items():
    define(
        f"s_cbranch_{_name}", _branch_if, *map(given, _condition), signed_immediate, _is_backward
    )


@opcode(scalar("sdst"))
def s_getpc_b64(wave: Wave, destination: Operand) -> None:
    wave.write(destination, wave.next_pc())


@opcode(source("ssrc0", u64))
def s_setpc_b64(wave: Wave, target: Operand) -> None:
    wave.jump(wave.read(target, u64))


@opcode(scalar("sdst"), source("ssrc0", u64))
def s_swappc_b64(wave: Wave, link: Operand, target: Operand) -> None:
    pc = wave.read(target, u64)
    wave.write(link, wave.next_pc())
    wave.jump(pc)


@opcode(scalar("sdst"), signed_immediate, _is_backward)
def s_call_b64(wave: Wave, link: Operand, distance: Operand, backward: bool) -> None:
    wave.write(link, wave.next_pc())
    wave.branch(distance, backward=backward)


def _stack_pointer(wave: Wave) -> Value:
    return wave.state(State.MODE) >> _STACK_POINTER_SHIFT


def _move_stack_pointer(wave: Wave, step: int) -> None:
    wave.set_state(State.MODE, wave.state(State.MODE) + (step << _STACK_POINTER_SHIFT))


def _fork(wave: Wave, condition: Value, target: Value) -> None:
    """Run the smaller side of a divergent branch now, and leave the other on the stack."""
    taken, rest = wave.read(EXEC, u64) & condition, wave.read(EXEC, u64) & ~condition
    with when(rest == 0):
        wave.jump(target)
    with when(taken != 0):
        rest_first = count_ones(rest) < count_ones(taken)
        entry = _stack_pointer(wave) * 4
        wave.write(S0.plus(entry), select(rest_first, taken, rest))
        wave.write(S0.plus(entry + 2), select(rest_first, target, wave.next_pc()))
        _move_stack_pointer(wave, 1)
        wave.write(EXEC, select(rest_first, rest, taken))
        wave.jump(select(rest_first, wave.next_pc(), target))


@opcode(scalar("sdst"), signed_immediate)
def s_cbranch_i_fork(wave: Wave, condition: Operand, distance: Operand) -> None:
    _fork(wave, wave.read(condition, u64), wave.next_pc() + wave.read(distance, i64).bits * 4)


@opcode(source("ssrc0", u64), source("ssrc1", u64))
def s_cbranch_g_fork(wave: Wave, condition: Operand, target: Operand) -> None:
    _fork(wave, wave.read(condition, u64), wave.read(target, u64))


@opcode(source("ssrc0", u32))
def s_cbranch_join(wave: Wave, saved_pointer: Operand) -> None:
    with when(_stack_pointer(wave) != wave.read(saved_pointer, u32)):
        _move_stack_pointer(wave, -1)
        entry = _stack_pointer(wave) * 4
        wave.write(EXEC, wave.read(S0.plus(entry), u64))
        wave.jump(wave.read(S0.plus(entry + 2), u64))


@opcode(also="s_endpgm_saved s_endpgm_ordered_ps_done")
def s_endpgm(wave: Wave) -> None:
    wave.end()


@opcode()
def s_barrier(wave: Wave) -> None:
    wave.barrier()


@opcode(immediate("simm16"))
def s_sleep(wave: Wave, length: Operand) -> None:
    wave.stall(wave.read(length, u32).field(0, 7) * _SLEEP_CYCLES)
    wave.wait()


@opcode()
def s_icache_inv(wave: Wave) -> None:
    wave.refresh_code()
    wave.jump(wave.next_pc())


def _trap(wave: Wave, number: int) -> None:
    wave.stop(FaultKind.TRAP, constant(number, u32))


def _bind_trap(binder: Binder) -> Form:
    """With no debugger, the runtime's trap handler returns from a debug trap."""
    number = binder.fields["simm16"] & 0xFF
    return Form(nothing) if number == _DEBUG_TRAP else Form(_trap, (number,))


def _interrupt(wave: Wave) -> None:
    wave.interrupt(wave.read(M0, u32))


def _only_for(value: int, mask: int, form: Form, reason: str) -> Callable[[Binder], Form]:
    def bind(binder: Binder) -> Form:
        if binder.fields["simm16"] & mask != value:
            raise UnsupportedInstruction(reason)
        return form

    return bind


_NO_DEBUGGER = "it waits for a debugger or a trap handler, and wavetank has neither"
_OTHER_MESSAGE = "messages other than an interrupt are for graphics or a trap handler"
register("s_trap", _bind_trap)
register("s_sendmsg", _only_for(_MESSAGE_INTERRUPT, 0xF, Form(_interrupt), _OTHER_MESSAGE))
register("s_setkill", lambda binder: Form(s_endpgm if binder.fields["simm16"] & 1 else nothing))
register("s_sethalt", _only_for(0, 1, Form(nothing), _NO_DEBUGGER))
refuse("s_sendmsghalt s_rfe_b64 s_rfe_restore_b64", _NO_DEBUGGER)

# Every instruction is complete when the next begins, and no debugger sets the flags.
define("s_nop s_waitcnt s_wakeup s_setprio s_incperflevel s_decperflevel s_ttracedata", nothing)
define("s_cbranch_cdbgsys s_cbranch_cdbguser", nothing)
define("s_cbranch_cdbgsys_or_user s_cbranch_cdbgsys_and_user", nothing)
