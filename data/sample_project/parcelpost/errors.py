"""Everything that can be wrong with a parcel or its address."""


class ShippingError(ValueError):
    """The message is fit to show to a customer."""


class BadPostcode(ShippingError):
    pass


class BadParcel(ShippingError):
    pass


class NotOffered(ShippingError):
    pass
