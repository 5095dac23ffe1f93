"""Programs and libraries as files: fat binaries, code objects and their metadata."""
