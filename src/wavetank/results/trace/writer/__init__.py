"""The process that writes a trace.

`gpu_work` and `host_calls` make records of the notes, and `recorder` puts those in order.
"""
