"""The ioctls of /dev/kfd and of the render nodes, one function for each."""

from wavetank.driver.ioctls import drm, events, memory, process, queues
from wavetank.driver.ioctls.table import dispatch

__all__ = ["dispatch", "drm", "events", "memory", "process", "queues"]
