"""From a parcel to the weight band that the carrier bills."""

from parcelpost.errors import BadParcel

BAND = 500
HEAVIEST = 30_000
CUBIC_CENTIMETRES_PER_GRAM = 5


def volumetric(parcel):
    return parcel.volume // CUBIC_CENTIMETRES_PER_GRAM


def billable(parcel):
    """Large, light parcels pay for the room they take."""
    return max(parcel.grams, volumetric(parcel))


def round_up(grams, step):
    return (grams // step + 1) * step


def band(grams):
    """The upper limit of the band that this weight is in."""
    if grams > HEAVIEST:
        raise BadParcel(f"The carrier takes nothing over {HEAVIEST // 1000} kg.")
    return round_up(grams, BAND)
