"""`compare`: is one algorithm better than another, and at what cost?"""

__all__: list[str] = []
