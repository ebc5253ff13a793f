"""The shop's record of what it sent. The columns are in docs/data.md."""

import csv
from collections import Counter
from datetime import date
from pathlib import Path
from typing import NamedTuple


class Shipment(NamedTuple):
    sent: date
    order: int
    district: str
    service: str
    grams: int
    charged: int


def read(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return [
            Shipment(
                date.fromisoformat(row["sent"]),
                int(row["order"]),
                row["district"],
                row["service"],
                int(row["grams"]),
                int(row["charged"]),
            )
            for row in csv.DictReader(file)
        ]


def totals(shipments):
    """Cents charged for each service, largest first."""
    charged = Counter()
    for shipment in shipments:
        charged[shipment.service] += shipment.charged
    return dict(charged.most_common())
