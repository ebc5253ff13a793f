from unittest import TestCase

from parcelpost import Parcel, weights
from parcelpost.errors import BadParcel


class BillableTest(TestCase):
    def test_a_dense_parcel_pays_for_its_weight(self):
        self.assertEqual(weights.billable(Parcel(4200, (20, 20, 10))), 4200)

    def test_a_light_parcel_pays_for_its_volume(self):
        self.assertEqual(weights.billable(Parcel(300, (40, 30, 20))), 4800)


class BandTest(TestCase):
    def test_the_lightest_parcel_is_in_the_first_band(self):
        self.assertEqual(weights.band(1), 500)

    def test_a_weight_is_rounded_up(self):
        self.assertEqual(weights.band(1720), 2000)

    def test_one_gram_over_is_the_next_band(self):
        self.assertEqual(weights.band(2001), 2500)

    def test_too_heavy(self):
        with self.assertRaises(BadParcel):
            weights.band(30_001)
