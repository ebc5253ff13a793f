"""The text that the label printer gets."""

import textwrap

from parcelpost import postcodes, tracking

WIDTH = 32


def label(order, name, street, postcode, parcel, service):
    lines = [
        f"{service.upper()} {parcel.grams / 1000:.1f} kg",
        *textwrap.wrap(name, WIDTH),
        *textwrap.wrap(street, WIDTH),
        postcodes.tidy(postcode),
        tracking.number(service, order),
    ]
    if parcel.fragile:
        lines.insert(1, "FRAGILE")
    return "\n".join(lines)
