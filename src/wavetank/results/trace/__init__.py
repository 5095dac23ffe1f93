"""The trace of a run.

In wavetank's process `feed` only notes what happens, and `writing` sends the notes to a process of
its own, so that a run does not wait for its trace. There `gpu_work` and `host_calls` make records
of them, `recorder` puts those in order, and each format's module writes them. A run makes
millions, so they are handled as arrays, in batches.
"""
