from unittest import TestCase

from parcelpost import money


class MoneyTest(TestCase):
    def test_a_percentage_is_rounded_to_a_cent(self):
        self.assertEqual(money.percent(1234, 6), 74)

    def test_half_a_cent_goes_up(self):
        self.assertEqual(money.percent(25, 6), 2)

    def test_amounts_show_two_places(self):
        self.assertEqual(money.show(123405), "1,234.05")

    def test_a_refund_shows_its_sign(self):
        self.assertEqual(money.show(-45), "-0.45")

    def test_shares_add_up(self):
        self.assertEqual(money.split(100, 3), [34, 33, 33])
