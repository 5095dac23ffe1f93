"""What `wavetank setup-rocm` unpacks needs no file of the machine's own ROCm."""

import subprocess

from tests.support import hip
from tests.support.stacks import Stack


def test_the_gpu_has_its_name_without_the_machines_libdrm():
    stack = Stack("gfx942")
    hiding = 'mount -t tmpfs tmpfs /usr/share/libdrm && exec "$@"'
    command = ["unshare", "--map-root-user", "--mount", "sh", "-c", hiding, "sh"]
    command += hip.run_command(stack.command("rocminfo"), gpu="mi210")
    result = subprocess.run(command, capture_output=True, text=True, check=True)
    assert "AMD Instinct MI210" in result.stdout and result.stderr == ""
