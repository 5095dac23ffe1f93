"""The compiled code around the handlers: the scheduler, and what handlers call out to."""
