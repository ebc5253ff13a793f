from unittest import TestCase

from parcelpost import postcodes
from parcelpost.errors import BadPostcode
from parcelpost.zones import Zone


class PostcodeTest(TestCase):
    def test_case_and_spaces_are_tidied(self):
        self.assertEqual(postcodes.tidy("  ab12   3cd "), "AB12 3CD")

    def test_the_space_can_be_left_out(self):
        self.assertEqual(postcodes.district("KT45EF"), "KT4")

    def test_a_district_alone_is_enough(self):
        self.assertEqual(postcodes.zone("AB12"), Zone.LOCAL)

    def test_an_island(self):
        self.assertEqual(postcodes.zone("WS3 1AA"), Zone.ISLAND)

    def test_nonsense_is_refused(self):
        with self.assertRaises(BadPostcode):
            postcodes.tidy("next to the bakery")

    def test_an_unknown_district_is_refused(self):
        with self.assertRaises(BadPostcode):
            postcodes.zone("ZZ9")
