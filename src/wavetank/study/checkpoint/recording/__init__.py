"""Makes a checkpoint of a running program."""
