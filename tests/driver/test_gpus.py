"""Several GPUs, and the special kinds of queue."""

import signal

import pytest

from tests.support import hip

TWO = ["--gpu-count", "2", "--set", "memory.capacity=1GiB"]


def test_two_gpus_work_together(cases_on_each_stack):
    cases_on_each_stack.require(
        "copies_between_gpus",
        "each_gpu_has_its_own_memory",
        "reaches_a_peer",
        "gpus_share_managed_memory",
        options=TWO,
    )


def test_a_peers_memory_is_out_of_reach_until_access_is_enabled(cases):
    result = hip.run(cases, "reaches_a_peer_without_asking", options=TWO, status=-signal.SIGABRT)
    assert "Memory access fault by GPU node-2" in result.stderr


@pytest.mark.parametrize(
    ("environment", "buses"),
    [
        ({}, "1 2 3"),
        ({"HIP_VISIBLE_DEVICES": "2,0"}, "3 1"),
        ({"CUDA_VISIBLE_DEVICES": "1"}, "2"),
        ({"ROCR_VISIBLE_DEVICES": "1,2", "HIP_VISIBLE_DEVICES": "1"}, "3"),
        ({"HIP_VISIBLE_DEVICES": "-1"}, ""),
    ],
)
def test_variables_choose_the_visible_gpus(cases, environment, buses):
    result = hip.run(cases, "lists_gpus", options=["--gpu-count", "3"], environment=environment)
    assert result.stdout.split() == ["buses", *buses.split()]


def test_a_gpu_that_is_not_the_first_computes_alone(cases_on_each_stack):
    cases_on_each_stack.require("computes", options=TWO, environment={"ROCR_VISIBLE_DEVICES": "1"})


def test_priorities_masks_and_cooperative_launches(cases_on_each_stack):
    cases_on_each_stack.require(
        "streams_have_priorities",
        "a_stream_has_a_compute_unit_mask",
        "a_cooperative_launch_synchronises_its_grid",
    )


def test_events_are_timed_by_the_devices_clock_alone(cases_on_each_stack):
    cases_on_each_stack.require("events_have_one_clock")
