"""`tune`: search for better hyperparameters, on seeds that are never reported."""

__all__: list[str] = []
