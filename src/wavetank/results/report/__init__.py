"""Explains a results folder, and compares two.

`run`, `calls` and `listing` read the folder. `usage` works out how busy each unit was and what the
waves waited for, `bounds` names the limit from that, and `kernel` gathers all that is shown.
"""
