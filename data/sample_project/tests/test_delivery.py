from datetime import date
from unittest import TestCase

from parcelpost.delivery import arrives
from parcelpost.zones import Zone


class DeliveryTest(TestCase):
    def test_overnight_arrives_the_next_day(self):
        self.assertEqual(arrives(date(2026, 3, 3), "overnight", Zone.LOCAL), date(2026, 3, 4))

    def test_weekends_do_not_count(self):
        self.assertEqual(arrives(date(2026, 3, 6), "express", Zone.LOCAL), date(2026, 3, 10))

    def test_a_sunday_parcel_leaves_on_monday(self):
        self.assertEqual(arrives(date(2026, 3, 8), "overnight", Zone.LOCAL), date(2026, 3, 10))

    def test_holidays_do_not_count(self):
        self.assertEqual(arrives(date(2026, 12, 24), "overnight", Zone.LOCAL), date(2026, 12, 28))

    def test_islands_take_two_more_days(self):
        self.assertEqual(arrives(date(2026, 3, 2), "standard", Zone.ISLAND), date(2026, 3, 9))
