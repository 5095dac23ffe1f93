"""Triton wants a compiler from every plug-in. This one declines, and leaves the work to AMD's."""

from triton.backends.compiler import BaseBackend


@BaseBackend.register
class NoCompiler:
    @staticmethod
    def supports_target(target: object) -> bool:
        return False
