"""Amounts are whole cents, so that sums are exact."""


def percent(cents, rate):
    """`rate` percent of an amount, to the nearest cent, with halves going up."""
    return (cents * rate + 50) // 100


def show(cents):
    sign = "-" if cents < 0 else ""
    whole, part = divmod(abs(cents), 100)
    return f"{sign}{whole:,}.{part:02}"


def split(cents, ways):
    """Shares that differ by a cent at most and add up to the amount."""
    share, left_over = divmod(cents, ways)
    return [share + 1] * left_over + [share] * (ways - left_over)
