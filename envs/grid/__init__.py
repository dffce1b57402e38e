"""GridWorlds: small enough to tabulate, so that their optimum is exact."""

__all__: list[str] = []
