"""amdsmi, by which PyTorch built for ROCm counts and identifies GPUs before it starts HIP."""

import json


def test_it_finds_the_gpus_that_hip_finds(run_python):
    options = ["--gpu-count", "2", "--set", "cu.clock_mhz=1234"]
    gpus = json.loads(run_python("amdsmi_devices", options=options))

    assert [gpu["index"] for gpu in gpus] == [0, 1]
    for gpu in gpus:
        assert gpu["address"] == gpu["hip_address"]
        assert gpu["serial"].lower() == f"0x{gpu['hip_uuid']}"
        assert gpu["megabytes_allocated"] == 1024
        assert gpu["hertz"] == [1234 * 10**6]
