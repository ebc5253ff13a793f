"""What is being sent."""

from dataclasses import dataclass

from parcelpost.errors import BadParcel

LONGEST_SIDE = 175


@dataclass(frozen=True)
class Parcel:
    grams: int
    sides: tuple[int, int, int] = (10, 10, 2)
    fragile: bool = False

    def __post_init__(self):
        if self.grams <= 0 or min(self.sides) <= 0:
            raise BadParcel("A parcel's weight and sides must be above zero.")
        if self.longest_side > LONGEST_SIDE:
            raise BadParcel(f"No side may be over {LONGEST_SIDE} cm.")

    @property
    def longest_side(self):
        return max(self.sides)

    @property
    def volume(self):
        length, width, height = self.sides
        return length * width * height
