"""Prints as JSON what PyTorch asks amdsmi about each GPU, and the PCI address that HIP gives it."""

import ctypes
import json

import amdsmi

hip = ctypes.CDLL("libamdhip64.so.7")


def megabytes_used(handle):
    return amdsmi.amdsmi_get_gpu_vram_usage(handle)["vram_used"]


def describe(handle):
    index = amdsmi.amdsmi_get_gpu_enumeration_info(handle)["hip_id"]
    address, uuid = ctypes.create_string_buffer(32), ctypes.create_string_buffer(16)
    pointer = ctypes.c_void_p()
    assert hip.hipSetDevice(index) == hip.hipDeviceGetPCIBusId(address, 32, index) == 0
    assert hip.hipDeviceGetUuid(uuid, index) == 0
    before = megabytes_used(handle)
    assert hip.hipMalloc(ctypes.byref(pointer), ctypes.c_size_t(1 << 30)) == 0
    return {
        "index": index,
        "address": amdsmi.amdsmi_get_gpu_device_bdf(handle),
        "hip_address": address.value.decode(),
        "serial": amdsmi.amdsmi_get_gpu_asic_info(handle)["asic_serial"],
        "hip_uuid": uuid.raw.decode(),
        "megabytes_allocated": megabytes_used(handle) - before,
        "hertz": amdsmi.amdsmi_get_clk_freq(handle, amdsmi.AmdSmiClkType.SYS)["frequency"],
    }


amdsmi.amdsmi_init()
print(json.dumps([describe(handle) for handle in amdsmi.amdsmi_get_processor_handles()]))
