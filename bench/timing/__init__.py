"""Times the core, replay sampling and PyTorch's own losses, beside the stock way of each."""

__all__: list[str] = []
