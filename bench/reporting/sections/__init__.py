"""The sections of a report. `bench.reporting.outline` puts them in order."""

__all__: list[str] = []
