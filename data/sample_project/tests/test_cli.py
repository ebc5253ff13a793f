import io
from contextlib import redirect_stdout
from unittest import TestCase

from parcelpost.cli import main


def run(*arguments):
    with redirect_stdout(io.StringIO()) as output:
        code = main(arguments)
    return code, output.getvalue().strip()


class CommandTest(TestCase):
    def test_a_quote(self):
        self.assertEqual(run("quote", "AB12", "1800"), (0, "standard, band 2000 g: 5.46"))

    def test_a_bad_postcode_is_explained(self):
        self.assertEqual(run("quote", "ZZ9", "1800"), (1, "There is no district ZZ9."))
