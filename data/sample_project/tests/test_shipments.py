from pathlib import Path
from unittest import TestCase

from parcelpost import shipments
from parcelpost.districts import DISTRICTS

FIRST_QUARTER = shipments.read(Path(__file__).parents[1] / "data" / "shipments_q1.csv")


class ShipmentsTest(TestCase):
    def test_every_district_is_known(self):
        self.assertLessEqual({row.district for row in FIRST_QUARTER}, set(DISTRICTS))

    def test_no_order_is_listed_twice(self):
        self.assertEqual(len({row.order for row in FIRST_QUARTER}), len(FIRST_QUARTER))

    def test_the_totals_add_up(self):
        by_service = shipments.totals(FIRST_QUARTER)
        self.assertEqual(sum(by_service.values()), sum(row.charged for row in FIRST_QUARTER))
