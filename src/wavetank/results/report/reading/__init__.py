"""Reads a results folder back."""
