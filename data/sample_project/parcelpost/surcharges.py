"""What the carrier adds to the base price."""

from parcelpost import money

FUEL_PERCENT = 6
LONG_SIDE = 100
LONG_PARCEL = 450
FRAGILE = 200


def for_parcel(parcel, base):
    """Cents, by the name that the invoice shows."""
    charges = {"fuel": money.percent(base, FUEL_PERCENT)}
    if parcel.longest_side > LONG_SIDE:
        charges["long parcel"] = LONG_PARCEL
    if parcel.fragile:
        charges["fragile"] = FRAGILE
    return charges
