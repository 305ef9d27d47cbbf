"""The root of every error that the product raises on purpose."""


class VcdrError(Exception):
    """A fault whose message is fit to show to a user as it stands."""
