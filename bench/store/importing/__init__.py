"""Other tools' runs, and tables, as results. Reading a file never runs code from it."""

__all__: list[str] = []
