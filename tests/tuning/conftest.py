from tests.comparing.conftest import shipped, workers  # noqa: F401
