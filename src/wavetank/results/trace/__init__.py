"""The trace of a run.

In wavetank's process `feed` only notes what happens, and `sending` passes the notes to a process of
its own, so that a run does not wait for its trace. There `writer` makes `records` of them, which
the `formats` write. A run makes millions, so they are handled as arrays, in batches.
"""
