"""Lower prices for customers who send a lot."""

from parcelpost import money

PERCENT_FROM = {500: 12, 100: 8, 20: 3}


def rate(parcels_last_month):
    earned = (percent for least, percent in PERCENT_FROM.items() if parcels_last_month >= least)
    return max(earned, default=0)


def amount(base, parcels_last_month):
    return money.percent(base, rate(parcels_last_month))
