import pytest


@pytest.fixture
def stored(place):
    """A place that holds "object"."""
    (place / "object").write_bytes(b"0123456789")
    return place
