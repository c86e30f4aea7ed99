"""The outlook: the long-run map's log odds, adjusted for one dated month by weather and recent fires.

A dated month is an integer, `12 * year + month - 1`. Lead L uses weather through month M - L, and fires
through month M - max(L, 1).
"""

from numbers import Integral

from wildfire_gis.errors import InputError

DEFAULT_MAX_LEAD = 3
MAX_LEAD = 6


def validate_max_lead(max_lead: object) -> int:
    """Return `max_lead` as an int. It is here so that loading a project imports no numerical library."""
    if isinstance(max_lead, bool) or not isinstance(max_lead, Integral) or not 0 <= int(max_lead) <= MAX_LEAD:
        raise InputError(f"outlook.max_lead is {max_lead!r}, but it must be a whole number from 0 to {MAX_LEAD}.")
    return int(max_lead)
