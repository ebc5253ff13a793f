"""A parcel and a postcode in, a price out. The rules are in docs/pricing.md."""

from contextlib import suppress
from dataclasses import dataclass

from parcelpost import discounts, postcodes, services, surcharges, tariff, weights
from parcelpost.errors import NotOffered
from parcelpost.zones import Zone


@dataclass(frozen=True)
class Quote:
    service: str
    zone: Zone
    band: int
    base: int
    surcharges: dict[str, int]
    discount: int

    @property
    def total(self):
        return self.base + sum(self.surcharges.values()) - self.discount


def quote(parcel, postcode, service="standard", parcels_last_month=0):
    zone = postcodes.zone(postcode)
    band = weights.band(weights.billable(parcel))
    base = tariff.base_price(service, zone, band)
    return Quote(
        service=service,
        zone=zone,
        band=band,
        base=base,
        surcharges=surcharges.for_parcel(parcel, base),
        discount=discounts.amount(base, parcels_last_month),
    )


def cheapest(parcel, postcode, within_days):
    """The lowest quote among the services that arrive in time."""
    zone = postcodes.zone(postcode)
    offers = []
    for name, service in services.SERVICES.items():
        if service.working_days + zone.extra_days <= within_days:
            with suppress(NotOffered):
                offers.append(quote(parcel, postcode, name))
    if not offers:
        raise NotOffered(f"Nothing reaches {postcode} within {within_days} working days.")
    return min(offers, key=lambda offer: offer.total)
