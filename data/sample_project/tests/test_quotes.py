from unittest import TestCase

from parcelpost import Parcel, cheapest, quote
from parcelpost.errors import BadParcel, BadPostcode, NotOffered
from parcelpost.zones import Zone

LOCAL = "AB12 3CD"
REGIONAL = "KT4 5EF"
NATIONAL = "NR7 2GH"
REMOTE = "HE9 8JK"
ISLAND = "WS3 1AA"

BOOK = Parcel(420, (24, 17, 4))
KETTLE = Parcel(1800, (22, 18, 20))
PILLOW = Parcel(650, (60, 40, 15))
VASE = Parcel(1300, (15, 15, 28), fragile=True)
CURTAIN_POLE = Parcel(2200, (150, 6, 6))


class BasePriceTest(TestCase):
    def test_a_book_across_town(self):
        result = quote(BOOK, LOCAL)
        self.assertEqual(result.zone, Zone.LOCAL)
        self.assertEqual(result.band, 500)
        self.assertEqual(result.base, 380)

    def test_a_kettle_to_the_next_county(self):
        result = quote(KETTLE, REGIONAL)
        self.assertEqual(result.zone, Zone.REGIONAL)
        self.assertEqual(result.band, 2000)
        self.assertEqual(result.base, 590)

    def test_a_kettle_to_an_island(self):
        result = quote(KETTLE, ISLAND)
        self.assertEqual(result.zone, Zone.ISLAND)
        self.assertEqual(result.base, 1185)

    def test_a_two_kilo_bag_of_coffee(self):
        result = quote(Parcel(2000, (30, 18, 12)), NATIONAL)
        self.assertEqual(result.base, 695)

    def test_a_pillow_pays_for_its_volume(self):
        result = quote(PILLOW, NATIONAL)
        self.assertEqual(result.band, 7500)
        self.assertEqual(result.base, 1365)

    def test_economy_is_cheaper_than_standard(self):
        self.assertLess(quote(KETTLE, REMOTE, "economy").base, quote(KETTLE, REMOTE).base)

    def test_express_to_a_remote_address(self):
        result = quote(BOOK, REMOTE, "express")
        self.assertEqual(result.service, "express")
        self.assertEqual(result.base, 1060)

    def test_further_is_dearer(self):
        addresses = [LOCAL, REGIONAL, NATIONAL, REMOTE, ISLAND]
        prices = [quote(KETTLE, address).base for address in addresses]
        self.assertEqual(prices, sorted(set(prices)))


class SurchargeTest(TestCase):
    def test_every_parcel_pays_for_fuel(self):
        result = quote(BOOK, LOCAL)
        self.assertEqual(result.surcharges, {"fuel": 23})
        self.assertEqual(result.total, 403)

    def test_a_vase_pays_for_careful_handling(self):
        result = quote(VASE, LOCAL)
        self.assertEqual(result.surcharges, {"fuel": 28, "fragile": 200})
        self.assertEqual(result.total, 698)

    def test_a_curtain_pole_pays_for_its_length(self):
        result = quote(CURTAIN_POLE, LOCAL)
        self.assertEqual(result.surcharges, {"fuel": 34, "long parcel": 450})
        self.assertEqual(result.total, 1044)

    def test_a_side_of_one_metre_is_not_long(self):
        result = quote(Parcel(900, (100, 6, 6)), LOCAL)
        self.assertNotIn("long parcel", result.surcharges)

    def test_surcharges_add_up(self):
        mirror = Parcel(5200, (120, 40, 4), fragile=True)
        self.assertEqual(list(quote(mirror, LOCAL).surcharges), ["fuel", "long parcel", "fragile"])


class RegularCustomerTest(TestCase):
    def test_an_occasional_customer_pays_in_full(self):
        result = quote(KETTLE, LOCAL, parcels_last_month=4)
        self.assertEqual(result.discount, 0)
        self.assertEqual(result.total, 546)

    def test_a_busy_customer_pays_less(self):
        result = quote(KETTLE, LOCAL, parcels_last_month=120)
        self.assertEqual(result.discount, 41)
        self.assertEqual(result.total, 505)

    def test_surcharges_are_not_discounted(self):
        regular = quote(VASE, LOCAL, parcels_last_month=600)
        self.assertEqual(regular.surcharges, quote(VASE, LOCAL).surcharges)


class CheapestTest(TestCase):
    def test_no_hurry_means_economy(self):
        self.assertEqual(cheapest(BOOK, NATIONAL, within_days=10).service, "economy")

    def test_tomorrow_means_overnight(self):
        self.assertEqual(cheapest(BOOK, LOCAL, within_days=1).service, "overnight")

    def test_a_remote_address_needs_a_faster_service(self):
        self.assertEqual(cheapest(BOOK, NATIONAL, within_days=3).service, "standard")
        self.assertEqual(cheapest(BOOK, REMOTE, within_days=3).service, "express")

    def test_an_island_cannot_be_reached_in_four_days(self):
        with self.assertRaises(NotOffered):
            cheapest(BOOK, ISLAND, within_days=4)


class RefusalTest(TestCase):
    def test_an_anvil_is_too_heavy(self):
        with self.assertRaises(BadParcel):
            quote(Parcel(45_000, (40, 15, 20)), LOCAL)

    def test_a_beanbag_is_too_big(self):
        with self.assertRaises(BadParcel):
            quote(Parcel(3100, (90, 90, 60)), LOCAL)

    def test_an_address_needs_a_postcode(self):
        with self.assertRaises(BadPostcode):
            quote(BOOK, "")

    def test_there_is_no_service_by_pigeon(self):
        with self.assertRaises(NotOffered):
            quote(BOOK, LOCAL, "pigeon")
