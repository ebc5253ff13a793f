"""How far a parcel travels from the warehouse."""

from enum import Enum


class Zone(Enum):
    LOCAL = "local"
    REGIONAL = "regional"
    NATIONAL = "national"
    REMOTE = "remote"
    ISLAND = "island"

    @classmethod
    def numbered(cls, number):
        """The carrier counts its zones from 1, nearest first."""
        return list(cls)[number - 1]

    @property
    def extra_days(self):
        return {Zone.REMOTE: 1, Zone.ISLAND: 2}.get(self, 0)
