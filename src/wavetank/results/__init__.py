"""What is kept and shown of a run. All of it listens to the device's events and drives nothing.

These modules are imported before the program starts, so they leave the engine unimported.
"""
