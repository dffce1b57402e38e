"""Result files: their format, their folder, and ways in and out. Nothing here needs torch."""

__all__: list[str] = []
