"""The `wavetank` command."""

from wavetank.cli.app import main

__all__ = ["main"]
