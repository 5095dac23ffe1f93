"""Which instruction a wait is charged to, at a unit that serves all its waves in order."""

from wavetank.ir.control import when
from wavetank.ir.memory import View
from wavetank.ir.values import Value, select


def pass_on(
    holder: View, wave: View, entry: View, *, now: Value, cost: Value, end: Value, is_late: Value
) -> None:
    """Charge an access that others have made late to a far costlier one that is ahead of it.

    `holder` is the unit's last such access. This one takes `cost` cycles of its own, up to `end`.
    """
    is_behind = (holder.end > now) & (holder.sites == wave.sites) & (holder.cost >= 2 * cost)
    with when(~is_behind):
        holder.sites, holder.site, holder.cost, holder.end = wave.sites, entry.site, cost, end
    entry.site = select(is_late, holder.site, entry.site)
