"""Tracking numbers: a service code, eight digits and a check digit."""

import re

from parcelpost import services

FACTORS = (3, 1, 7, 3, 1, 7, 3, 1)


def check_digit(digits):
    return sum(int(digit) * factor for digit, factor in zip(digits, FACTORS, strict=True)) % 10


def number(service, order):
    digits = f"{order:08}"
    return f"{services.named(service).code}{digits}{check_digit(digits)}"


def is_valid(text):
    found = re.fullmatch(r"[A-Z]{2}(\d{8})(\d)", text)
    return found is not None and check_digit(found[1]) == int(found[2])
