import pytest
from hypothesis.internal.conjecture import providers

import ctbd_mm  # noqa: F401  (its compatibility patches must come before any import of OpenMMLab)
from ctbd_mm.synthesis.scenes import write_scenes

# Hypothesis also draws constants from the imported modules, so even derandomized examples would
# depend on the tests that ran before. It has no setting for this.
providers._get_local_constants = lambda: providers._local_constants


@pytest.fixture(scope='module')
def small_scenes(tmp_path_factory):
    directory = tmp_path_factory.mktemp('scenes')
    write_scenes(directory, train=4, val=2, size=64)
    return directory
