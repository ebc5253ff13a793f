from unittest import TestCase

from parcelpost import Parcel
from parcelpost.errors import BadParcel


class ParcelTest(TestCase):
    def test_volume(self):
        self.assertEqual(Parcel(100, (10, 20, 30)).volume, 6000)

    def test_the_longest_side_can_be_any_of_them(self):
        self.assertEqual(Parcel(100, (10, 90, 30)).longest_side, 90)

    def test_a_parcel_must_weigh_something(self):
        with self.assertRaises(BadParcel):
            Parcel(0)

    def test_a_very_long_parcel_is_refused(self):
        with self.assertRaises(BadParcel):
            Parcel(100, (176, 5, 5))
