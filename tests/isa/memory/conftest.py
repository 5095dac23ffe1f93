from tests.support.probe import open_batches, probe

__all__ = ["open_batches", "probe"]
