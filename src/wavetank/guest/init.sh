#!/bin/busybox sh
# The guest's first process: it mounts the host's files, loads the driver and becomes the agent.
# /settings gives it $work and $python, and /modules/order the modules and their parameters.

fail() {
    echo "wavetank: $1"
    exec /bin/busybox reboot -f
}

/bin/busybox --install -s /bin
. /settings
mount -t devtmpfs dev /dev && mount -t sysfs sys /sys || fail "the kernel has no devtmpfs or sysfs"

while read -r module parameters; do
    # shellcheck disable=SC2086 # one word for each parameter
    insmod "/modules/$module.ko" $parameters || fail "the module $module cannot be loaded"
done </modules/order

[ -d /sys/bus/pci/drivers/amdgpu ] ||
    fail "the kernel has no amdgpu built in, and no such module was found: see --kernel-modules"
# /dev/kfd appears even when the driver has given up.
[ -e /dev/dri/renderD128 ] || fail "amdgpu has not bound the GPU"
[ -d /sys/class/kfd/kfd/topology/nodes/1 ] || fail "amdkfd has not taken the GPU"

ln -s /sys/class/drm/renderD128/device/resource4 /wavetank/status

if [ "$work" = / ]; then
    mount -t virtiofs work /host
else
    mount -t virtiofs -o ro host /host
fi || fail "the host's files cannot be mounted: the kernel needs virtiofs"

mount --move /dev /host/dev
mount --move /sys /host/sys
mount -t proc proc /host/proc
mount -t debugfs debug /host/sys/kernel/debug
mkdir /host/dev/pts /host/dev/shm /host/dev/wavetank
mount --bind /wavetank /host/dev/wavetank
mount -t devpts pts /host/dev/pts
mount -t tmpfs shm /host/dev/shm
ln -s /proc/self/fd /host/dev/fd
ln -s fd/0 /host/dev/stdin
ln -s fd/1 /host/dev/stdout
ln -s fd/2 /host/dev/stderr
ip link set lo up

if [ "$work" != / ]; then
    # What is in the temporary folders can be seen, and what is written there stays in the guest.
    mount -t tmpfs scratch /scratch
    for folder in /tmp /var/tmp; do
        [ -d "/host$folder" ] || continue
        layers=/scratch$folder
        mkdir -p -m 1777 "$layers/upper" "$layers/work"
        mount -t overlay -o "lowerdir=/host$folder,upperdir=$layers/upper,workdir=$layers/work" \
            overlay "/host$folder" || fail "$folder cannot be made writable: the kernel needs overlayfs"
    done
    mkdir -p "/host$work"
    mount -t virtiofs work "/host$work" || fail "the working folder cannot be mounted"
fi

exec chroot /host "$python" -I -S -B /dev/wavetank/agent.py
