"""Prices, delivery dates and labels for parcels."""

from parcelpost.parcels import Parcel
from parcelpost.quotes import Quote, cheapest, quote

__all__ = ["Parcel", "Quote", "cheapest", "quote"]
