"""The machine that times some kernels, and runs the others functionally.

`rig` puts it together. Its `runner` makes a `job` of each launch, and takes that through `stages`.
"""
