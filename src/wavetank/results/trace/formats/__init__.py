"""The files of a trace. Each format has a module that writes it."""
