"""Measures wavetank's speed and overheads. docs/performance.md describes the method."""
