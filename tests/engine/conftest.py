import pytest

from ctbd_mm.synthesis.scenes import write_scenes


@pytest.fixture(scope='session')
def few_scenes(tmp_path_factory):
    """An odd number to validate on, so that two processes can't share them evenly."""
    directory = tmp_path_factory.mktemp('few_scenes')
    write_scenes(directory, train=4, val=3)
    return directory
