"""A small GPU runtime for the frameworks: memory, launches and copies, with no ROCm.

It has two back ends. Under `wavetank run` it is a client of the emulated driver, so its kernels are
the run's, like any program's. Elsewhere it has a machine of its own, as `wavetank.Gpu` has.
"""
