"""The carrier's services, slowest first."""

from typing import NamedTuple

from parcelpost.errors import NotOffered


class Service(NamedTuple):
    code: str
    working_days: int


SERVICES = {
    "economy": Service("EC", 5),
    "standard": Service("ST", 3),
    "express": Service("EX", 2),
    "overnight": Service("ON", 1),
}


def named(name):
    if name not in SERVICES:
        raise NotOffered(f"There is no {name} service.")
    return SERVICES[name]
