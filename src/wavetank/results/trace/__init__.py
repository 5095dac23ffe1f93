"""The trace of a run.

`gpu_work` and `host_calls` turn events into records, `recorder` puts those in order, and each
format's module writes them. A run makes millions, so they are handled as arrays, in batches.
"""
