"""The program's own memory as the GPU sees it, and the virtual-memory API."""

import signal

import pytest

from tests.support import hip


def test_advice_and_registration(cases_on_each_stack):
    cases_on_each_stack.require(
        "registered_memory_keeps_its_contents_and_stays_private",
        "advice_holds_for_part_of_a_range_until_it_is_freed",
    )


def test_with_xnack_a_kernel_reaches_any_memory(cases_on_each_stack):
    names = ("computes", "reaches_unregistered_memory")
    cases_on_each_stack.require(*names, environment={"HSA_XNACK": "1"})


def test_freed_managed_memory_is_out_of_reach(cases_on_each_stack):
    result = hip.run(cases_on_each_stack, "reaches_freed_managed_memory", status=-signal.SIGABRT)
    assert "Page not present" in result.stderr


def test_the_virtual_memory_api(virtual_memory):
    virtual_memory.require(
        "one_block_has_two_addresses",
        "a_range_spans_two_blocks_and_can_be_mapped_anew",
        "a_descriptor_keeps_its_block_until_it_is_closed",
        "a_block_passes_to_another_process",
    )


@pytest.mark.parametrize(
    ("case", "reason"),
    [
        ("writes_to_a_read_only_range", "Write access to a read-only page"),
        ("writes_to_an_unmapped_block", "Page not present"),
    ],
)
def test_virtual_memory_has_only_the_access_that_was_granted(virtual_memory, case, reason):
    assert reason in hip.run(virtual_memory, case, status=-signal.SIGABRT).stderr
