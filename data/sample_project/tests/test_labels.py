from unittest import TestCase

from parcelpost import Parcel, tracking
from parcelpost.labels import WIDTH, label


def lines(street="4 Mill Lane", fragile=False):
    parcel = Parcel(1800, fragile=fragile)
    return label(41002, "R. Okafor", street, "ab123cd", parcel, "express").splitlines()


class LabelTest(TestCase):
    def test_the_service_and_weight_come_first(self):
        self.assertEqual(lines()[0], "EXPRESS 1.8 kg")

    def test_the_postcode_is_tidied(self):
        self.assertIn("AB12 3CD", lines())

    def test_fragile_parcels_say_so(self):
        self.assertIn("FRAGILE", lines(fragile=True))

    def test_a_long_street_is_wrapped(self):
        self.assertLessEqual(max(map(len, lines(street="The Old Rope Works " * 4))), WIDTH)


class TrackingTest(TestCase):
    def test_a_number_has_the_service_code(self):
        self.assertEqual(tracking.number("express", 41002), "EX000410025")

    def test_the_number_on_a_label_is_valid(self):
        self.assertTrue(tracking.is_valid(lines()[-1]))

    def test_a_mistyped_digit_is_noticed(self):
        self.assertFalse(tracking.is_valid("EX000470025"))
