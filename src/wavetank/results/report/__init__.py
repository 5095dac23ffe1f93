"""Explains a results folder, and compares two.

`kernel` gathers all that is shown of a kernel, from what `reading` finds and `analysis` concludes.
"""
