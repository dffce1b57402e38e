"""`tune`: search for better settings, on seeds that are never reported."""

__all__: list[str] = []
