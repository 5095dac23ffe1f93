"""Finds the bugs that a real GPU hides: bad accesses, races, missing waits, unwritten values."""
