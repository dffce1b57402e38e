"""The command line. Each command parses, calls the library and prints; it imports late."""

__all__: list[str] = []
