"""Times the core, replay sampling and PyTorch's own losses, beside standard implementations."""

__all__: list[str] = []
