"""`wavetank pager`: where the pager's library is."""

from wavetank.driver.environment import PAGER, can_be_preloaded
from wavetank.messages import say


def pager() -> None:
    """Print the path of the pager, a library that keeps managed memory on the device.

    It needs no simulator. UTPX_MODE chooses its policy: MIRROR (the default), DEVICE or ADVISE.
    Under `wavetank run`, use --managed instead.

    \b
    Example:
      LD_PRELOAD=$(wavetank pager) ./program
    """
    if not can_be_preloaded(PAGER):
        say("LD_PRELOAD cannot hold this path: copy the library to one with no spaces or colons")
    print(PAGER)
