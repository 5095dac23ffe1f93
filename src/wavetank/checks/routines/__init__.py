"""The compiled code that a checked instruction calls."""
