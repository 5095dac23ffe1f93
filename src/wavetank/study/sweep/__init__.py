"""Replays of one checkpoint on many GPUs, spread over a Dask cluster."""
