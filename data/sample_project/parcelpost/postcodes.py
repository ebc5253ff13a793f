"""Postcodes look like `AB12 3CD`. Only the first half, the district, affects the price."""

import re

from parcelpost.districts import DISTRICTS
from parcelpost.errors import BadPostcode
from parcelpost.zones import Zone

POSTCODE = re.compile(r"([A-Z]{2}\d{1,2}) ?(\d[A-Z]{2})?")


def tidy(postcode):
    found = POSTCODE.fullmatch(" ".join(postcode.upper().split()))
    if found is None:
        raise BadPostcode(f"{postcode!r} is not a postcode.")
    return " ".join(half for half in found.groups() if half)


def district(postcode):
    return tidy(postcode).split()[0]


def zone(postcode):
    name = district(postcode)
    if name not in DISTRICTS:
        raise BadPostcode(f"There is no district {name}.")
    return Zone.numbered(DISTRICTS[name])
