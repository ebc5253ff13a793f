"""The carrier's price list."""

import csv
from functools import cache
from pathlib import Path

from parcelpost.errors import NotOffered
from parcelpost.zones import Zone

TARIFF = Path(__file__).resolve().parents[1] / "data" / "tariff.csv"


@cache
def prices():
    """Cents, by service, zone and band."""
    with TARIFF.open(encoding="utf-8", newline="") as file:
        return {
            (row["service"], zone, int(row["up_to_grams"])): int(row[zone.value])
            for row in csv.DictReader(file)
            for zone in Zone
            if row[zone.value]
        }


def base_price(service, zone, band):
    try:
        return prices()[service, zone, band]
    except KeyError:
        raise NotOffered(f"No {service} service for {band} g to the {zone.value} zone.") from None
