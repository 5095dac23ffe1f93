"""One run in each format, read by others' readers and compared with kernels.csv."""

import statistics
from collections import Counter, defaultdict
from xml.etree import ElementTree

import pytest
from perfetto.protos.perfetto.trace.perfetto_trace_pb2 import TrackEvent

from tests.support import traced
from tests.support.results import kernel_rows
from tests.support.traced import OUTER, SCALE, TEMPLATE, calls_in, named, table

KERNELS = [SCALE, SCALE, TEMPLATE, SCALE, SCALE]
HIP_CALLS = [
    *("hipMalloc", "hipMemcpy", *["hipLaunchKernel"] * 5),
    *("hipDeviceSynchronize", "hipMemcpy", "hipFree"),
]
#: LTTng-HSA's events and their fields, in order.
KERNEL_FIELDS = ["kernel_object", "kernel_name", "agent_handle", "queue_id"]
LTTNG_HSA = {
    "runtime_initialized": [],
    "function_entry": ["name"],
    "function_exit": ["name"],
    "queue_created": ["agent_handle", "queue_id"],
    "queue_destroyed": ["queue_id"],
    "aql_packet_submitted": ["packet_id", "packet_type", "agent_handle", "queue_id"],
    "aql_kernel_dispatch_packet_submitted": ["packet_id", *KERNEL_FIELDS[2:], *KERNEL_FIELDS[:2]],
    "kernel_start": KERNEL_FIELDS,
    "kernel_end": KERNEL_FIELDS,
    "kernel_perf_counter_uint64_nm": ["kernel_object", "counter_index", "counter_name", "value"],
}


@pytest.fixture(scope="module")
def events(everything):
    return traced.ctf_events(everything)


def test_ctf_has_the_events_and_fields_of_lttng_hsa(events):
    for name, fields in LTTNG_HSA.items():
        assert list(named(events, name)[0].fields) == ["vpid", "vtid", "correlation_id", *fields]


def test_calls_nest_from_hip_through_hsa_to_the_driver(events):
    calls = calls_in(events)
    outermost = [entry.fields["name"] for entry, _, caller in calls if caller is None]
    assert [name for name in outermost if name.startswith("hip")] == HIP_CALLS
    pairs = {(caller, entry.fields["name"]) for entry, _, caller in calls}
    assert {
        ("hipMalloc", "hsa_amd_memory_pool_allocate"),
        ("hsa_amd_memory_pool_allocate", "alloc_memory_of_gpu"),
        ("hipLaunchKernel", "hsa_signal_store_screlease"),
    } <= pairs


def test_no_call_is_lost_although_most_have_the_same_time(events):
    numbers = sorted(entry.fields["correlation_id"] for entry, _, _ in calls_in(events))
    assert numbers == list(range(1, len(numbers) + 1))
    assert max(Counter(event.time for event in events).values()) > 100


def test_each_kernel_is_launched_submitted_started_ended_and_awaited_in_that_order(events):
    entries, exits = named(events, "function_entry"), named(events, "function_exit")
    launches = [it for it in entries if it.fields["name"] == "hipLaunchKernel"]
    [awaited] = [it for it in exits if it.fields["name"] == "hipDeviceSynchronize"]
    steps = ("aql_kernel_dispatch_packet_submitted", "kernel_start", "kernel_end")
    for name, launch, *own in zip(
        KERNELS, launches, *(named(events, it) for it in steps), strict=True
    ):
        places = [events.index(event) for event in (launch, *own, awaited)]
        assert places == sorted(places)
        origin = name, launch.fields["vtid"], launch.fields["correlation_id"]
        assert {
            (it.fields["kernel_name"], it.fields["vtid"], it.fields["correlation_id"]) for it in own
        } == {origin}
        assert own[1].time < own[2].time


def test_times_and_counters_are_those_of_kernels_csv(everything, events):
    starts, ends = named(events, "kernel_start"), named(events, "kernel_end")
    for row, start, end in zip(kernel_rows(everything), starts, ends, strict=True):
        counters = {
            it.fields["counter_name"]: it.fields["value"]
            for it in events
            if "counter" in it.name and it.fields["correlation_id"] == end.fields["correlation_id"]
        }
        assert counters["Wavefronts"] == int(row["grid_x"]) // 64
        assert counters["SQ_INSTS"] == int(row["wave_instructions"])
        assert end.fields["queue_id"] == int(row["queue"])
        if everything.name == "functional":
            assert len(counters) == 2
            continue
        assert (start.time, end.time - start.time) == (
            int(row["start_ns"]),
            int(row["duration_ns"]),
        )
        assert counters["VALUInsts"] == int(row["valu_instructions"]) / int(row["waves"])
        hits = 100 * int(row["l2_hits"]) / int(row["l2_accesses"])
        assert counters["CacheHit"] == pytest.approx(hits, rel=1e-5)


def test_ctf_has_ranges_copies_and_memory(events):
    ranges = [(it.name, it.fields["name"]) for it in events if it.name.startswith("roctx:")]
    assert ranges[:3] == [("roctx:range_begin", OUTER)] + [
        (f"roctx:range_{edge}", "inner") for edge in ("begin", "end")
    ]
    assert len(ranges) == 9
    copies = [it.fields for it in named(events, "wavetank:copy_end") if it.fields["size"]]
    assert [(it["name"], it["size"]) for it in copies] == [
        ("copy host to device", 1 << 20),
        ("copy device to host", 1 << 20),
    ]
    data = copies[0]["destination"]
    life = [
        it.name.removeprefix("wavetank:memory_")
        for it in events
        if "memory_" in it.name and 0 <= data - it.fields["address"] < it.fields["size"]
    ]
    assert life[:2] == ["allocated", "mapped"]


def test_the_trace_compass_analyses_use_only_events_and_fields_that_are_there(everything, events):
    root = ElementTree.parse(everything / "trace-compass.xml").getroot()
    for provider in root.iter("stateProvider"):
        locations = {location.get("id"): location for location in provider.iter("location")}
        for handler in provider.iter("eventHandler"):
            fields = named(events, handler.get("eventName").removeprefix("hsa_runtime:"))[0].fields
            used = [locations[it.get("value")] for it in handler.iterfind(".//*[@type='location']")]
            for part in (handler, *used):
                for field in part.iterfind(".//*[@type='eventField']"):
                    assert field.get("value").removeprefix("context._") in fields
    views = {view.find("head/analysis").get("id") for view in root.iter("timeGraphView")}
    assert views == {provider.get("id") for provider in root.iter("stateProvider")} != set()


def slices_in(packets):
    """Require that tracks are described and slices closed. Return tracks, and slices by track."""
    tracks, stacks, slices = {}, defaultdict(list), defaultdict(list)
    for packet in packets:
        if packet.HasField("track_descriptor"):
            track = packet.track_descriptor
            assert track.uuid not in tracks
            assert not track.parent_uuid or track.parent_uuid in tracks
            tracks[track.uuid] = track
            continue
        event = packet.track_event
        assert tracks[event.track_uuid].HasField("counter") == (event.type == event.TYPE_COUNTER)
        if event.type == TrackEvent.TYPE_SLICE_BEGIN:
            stacks[event.track_uuid].append(packet)
        elif event.type == TrackEvent.TYPE_SLICE_END:
            begin = stacks[event.track_uuid].pop()
            slices[event.track_uuid].append((begin.track_event, begin.timestamp, packet.timestamp))
    assert not any(stacks.values())
    return tracks, slices


def test_perfetto_has_an_arrow_from_each_launch_to_its_kernel(everything, events):
    tracks, slices = slices_in(traced.perfetto_packets(everything))
    linked = [(tracks[uuid], *it) for uuid, own in slices.items() for it in own if it[0].flow_ids]
    calls = [event for track, event, _, _ in linked if track.HasField("thread")]
    kernels = [it for track, *it in linked if track.name.startswith("queue")]
    assert [event.name for event in calls] == ["hipLaunchKernel"] * 5
    assert [event.name for event, _, _ in kernels] == KERNELS
    assert [event.flow_ids for event in calls] == [event.flow_ids for event, _, _ in kernels]
    assert len({event.flow_ids[0] for event in calls}) == 5
    assert [end for _, _, end in kernels] == [event.time for event in named(events, "kernel_end")]
    assert OUTER in {event.name for own in slices.values() for event, _, _ in own}


def test_perfetto_has_counter_tracks_and_waves(everything):
    packets, rows = traced.perfetto_packets(everything), kernel_rows(everything)
    tracks, slices = slices_in(packets)
    samples = defaultdict(list)
    for packet in packets:
        if (event := packet.track_event).type == TrackEvent.TYPE_COUNTER:
            samples[tracks[event.track_uuid].name].append(event.double_counter_value)
    assert samples["SQ_INSTS"] == [int(row["wave_instructions"]) for row in rows]
    assert max(samples["allocated bytes"]) >= 1 << 20 > samples["allocated bytes"][-1]
    is_timed = everything.name == "timing"
    assert len(samples["CacheHit"]) == len(samples["VALUInsts"]) == 5 * is_timed
    waves = [
        (event.name, start, end)
        for uuid, own in slices.items()
        if tracks[uuid].name.startswith("SIMD")
        for event, start, end in own
        if event.name in KERNELS
    ]
    assert len(waves) == (4 * 16 + 1) * is_timed
    for name, start, end in waves:
        assert any(
            0 < start - int(row["start_ns"]) < end - int(row["start_ns"]) < int(row["duration_ns"])
            for row in rows
            if row["name"] == name
        )


def test_csv_has_the_columns_of_rocprofv3(everything):
    resources = "LDS_Block_Size Scratch_Size VGPR_Count Accum_VGPR_Count SGPR_Count"
    times = "Start_Timestamp End_Timestamp"
    sizes = " ".join(f"{what}_Size_{axis}" for what in ("Workgroup", "Grid") for axis in "XYZ")
    for name, columns in {
        "kernel_trace": "Kind Agent_Id Queue_Id Stream_Id Thread_Id Dispatch_Id Kernel_Id "
        f"Kernel_Name Correlation_Id {times} {resources} {sizes}",
        "counter_collection": "Correlation_Id Dispatch_Id Agent_Id Queue_Id Process_Id Thread_Id "
        f"Grid_Size Kernel_Id Kernel_Name Workgroup_Size {resources} Counter_Name Counter_Value "
        + times,
        "kernel_stats": "Name Calls TotalDurationNs AverageNs Percentage MinNs MaxNs StdDev",
    }.items():
        for row in table(everything, name):
            assert list(row) == columns.split() and None not in row.values()


def test_csv_agrees_with_ctf(everything, events):
    kernels, calls = table(everything, "kernel_trace"), table(everything, "hip_api_trace")
    assert [row["Kernel_Name"] for row in kernels] == KERNELS
    assert [(row["Grid_Size_X"], row["Workgroup_Size_X"]) for row in kernels[1:3]] == [
        ("1024", "256"),
        ("64", "64"),
    ]
    for column, name in (("Start_Timestamp", "kernel_start"), ("End_Timestamp", "kernel_end")):
        assert [int(row[column]) for row in kernels] == [it.time for it in named(events, name)]
    assert [row["Function"] for row in calls] == HIP_CALLS
    functions = {row["Correlation_Id"]: row["Function"] for row in calls}
    assert {functions[row["Correlation_Id"]] for row in kernels} == {"hipLaunchKernel"}
    assert len(calls + table(everything, "hsa_api_trace")) == len(named(events, "function_exit"))
    assert [
        (row["Direction"], functions[row["Correlation_Id"]])
        for row in table(everything, "memory_copy_trace")
        if row["Direction"] != "MEMORY_COPY_NONE"
    ] == [("MEMORY_COPY_HOST_TO_DEVICE", "hipMemcpy"), ("MEMORY_COPY_DEVICE_TO_HOST", "hipMemcpy")]
    counters = [it.fields["counter_name"] for it in events if "counter" in it.name]
    assert [row["Counter_Name"] for row in table(everything, "counter_collection")] == counters
    assert f"'{OUTER}" in [row["Function"] for row in table(everything, "marker_api_trace")]


def test_kernel_stats(everything):
    durations = [
        int(row["End_Timestamp"]) - int(row["Start_Timestamp"])
        for row in table(everything, "kernel_trace")
        if row["Kernel_Name"] == SCALE
    ]
    first, second = table(everything, "kernel_stats")
    assert (first["Name"], first["Calls"], second["Name"]) == (SCALE, "4", TEMPLATE)
    assert [float(first[it]) for it in ("AverageNs", "MinNs", "MaxNs", "StdDev")] == pytest.approx(
        [it(durations) for it in (statistics.mean, min, max, statistics.stdev)]
    )
    assert float(first["Percentage"]) + float(second["Percentage"]) == pytest.approx(100)
