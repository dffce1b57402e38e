"""Games for two, in which a line of stones wins."""

__all__: list[str] = []
