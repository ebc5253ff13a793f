"""The command line."""

import argparse

from parcelpost import money, shipments
from parcelpost.errors import ShippingError
from parcelpost.parcels import Parcel
from parcelpost.quotes import quote
from parcelpost.services import SERVICES


def parser():
    top = argparse.ArgumentParser(prog="parcelpost")
    commands = top.add_subparsers(dest="command", required=True)
    price = commands.add_parser("quote", help="price one parcel")
    price.add_argument("postcode")
    price.add_argument("grams", type=int)
    price.add_argument("--service", choices=SERVICES, default="standard")
    totals = commands.add_parser("totals", help="sum a file of shipments by service")
    totals.add_argument("file")
    return top


def main(arguments):
    options = parser().parse_args(arguments)
    try:
        if options.command == "quote":
            result = quote(Parcel(options.grams), options.postcode, options.service)
            print(f"{result.service}, band {result.band} g: {money.show(result.total)}")
        else:
            for service, cents in shipments.totals(shipments.read(options.file)).items():
                print(f"{service}: {money.show(cents)}")
    except ShippingError as error:
        print(error)
        return 1
    return 0
