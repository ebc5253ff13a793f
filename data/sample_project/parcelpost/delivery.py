"""When a parcel should arrive."""

from datetime import timedelta

from parcelpost import services

HOLIDAYS = {(1, 1), (5, 1), (12, 25), (12, 26)}
SATURDAY = 5


def is_working_day(day):
    return day.weekday() < SATURDAY and (day.month, day.day) not in HOLIDAYS


def next_working_day(day):
    day += timedelta(days=1)
    while not is_working_day(day):
        day += timedelta(days=1)
    return day


def arrives(sent, service, zone):
    day = sent if is_working_day(sent) else next_working_day(sent)
    for _ in range(services.named(service).working_days + zone.extra_days):
        day = next_working_day(day)
    return day
