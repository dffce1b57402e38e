"""One file for each command, named after it, with a function `command`."""

__all__: list[str] = []
