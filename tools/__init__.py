"""Programs that generate parts of the source tree. They are not installed."""
