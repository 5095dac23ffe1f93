"""The kernel driver as ROCm's runtime sees it, and the starting of the program that uses it."""
