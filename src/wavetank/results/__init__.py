"""What is kept and shown of a run. All of it listens to the device's events and drives nothing.

`folder` and `progress` are imported before the program starts, when there may be no other thread.
So they leave the engine and NumPy unimported until they listen.
"""
