"""`stats.txt`, in gem5's format and under its names."""
