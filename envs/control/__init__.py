"""Physical systems, with vector observations."""

__all__: list[str] = []
