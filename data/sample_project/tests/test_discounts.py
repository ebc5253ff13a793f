from unittest import TestCase

from parcelpost import discounts


class DiscountTest(TestCase):
    def test_a_new_customer_gets_none(self):
        self.assertEqual(discounts.rate(0), 0)

    def test_each_level_starts_at_its_limit(self):
        self.assertEqual([discounts.rate(n) for n in (19, 20, 99, 100, 500)], [0, 3, 3, 8, 12])

    def test_the_amount_is_a_share_of_the_base_price(self):
        self.assertEqual(discounts.amount(1000, 150), 80)
