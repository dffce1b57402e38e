"""Tables, figures and pages, made from result files alone."""

__all__: list[str] = []
