import gzip

import pytest


@pytest.fixture
def saved(tmp_path):
    """Return a function that saves text or bytes under a name, and gives the path."""

    def save(name, contents):
        data = contents.encode() if isinstance(contents, str) else contents
        (tmp_path / name).write_bytes(gzip.compress(data) if name.endswith(".gz") else data)
        return tmp_path / name

    return save
