from unittest import TestCase

from parcelpost import tariff
from parcelpost.errors import NotOffered
from parcelpost.zones import Zone


class TariffTest(TestCase):
    def test_the_lowest_price(self):
        self.assertEqual(min(tariff.prices().values()), 290)

    def test_heavier_is_never_cheaper(self):
        prices = tariff.prices()
        for (service, zone, band), price in prices.items():
            self.assertGreater(price, prices.get((service, zone, band - 500), 0))

    def test_standard_goes_everywhere(self):
        for zone in Zone:
            self.assertGreater(tariff.base_price("standard", zone, 500), 0)

    def test_overnight_does_not_reach_islands(self):
        with self.assertRaises(NotOffered):
            tariff.base_price("overnight", Zone.ISLAND, 500)
