"""Debian's packages in a folder, with no root and no change to the machine's own.

This package imports only the standard library, since scripts use it before any installation.
"""
