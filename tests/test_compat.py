import subprocess
import sys
from types import SimpleNamespace

import numpy as np
import pytest
import torch

from ctbd_mm import compat


def run_python(code):
    """Isolated, so that it sees the installed package and not the current directory."""
    return subprocess.check_output([sys.executable, '-I', '-c', code], text=True).strip()


def test_importing_the_package_loads_nothing_heavy():
    code = 'import sys, ctbd_mm; print({"numpy", "torch", "mmengine"} & set(sys.modules))'
    assert run_python(code) == 'set()'


def test_numpy_is_left_alone_until_openmmlab_needs_it():
    code = (
        'import numpy; before = set(vars(numpy)); import ctbd_mm;print(set(vars(numpy)) - before)'
    )
    assert run_python(code) == 'set()'


def test_module_imported_before_the_package_is_patched():
    code = (
        'import sys, numpy; sys.modules["mmocr"] = sys; import ctbd_mm;'
        'print(numpy.int0 is numpy.intp)'
    )
    assert run_python(code) == 'True'


def test_compiled_operators_import_and_fail_only_when_called():
    import mmcv.ops
    from mmengine.utils.dl_utils import mmcv_full_available

    if compat.has_compiled_mmcv():
        pytest.skip('full mmcv is installed')
    assert not mmcv_full_available()
    with pytest.raises(NotImplementedError, match='nms is not in mmcv-lite'):
        mmcv.ops.nms(torch.tensor([[0.0, 0, 1, 1]]), torch.ones(1), 0.5)


def test_full_mmcv_keeps_its_loader(monkeypatch):
    monkeypatch.setattr(compat, 'has_compiled_mmcv', lambda: True)
    ext_loader = SimpleNamespace(load_ext='the real one')
    compat._defer_missing_operators(ext_loader)
    assert ext_loader.load_ext == 'the real one'


def test_imgaug_runs():
    from imgaug.augmenters import Fliplr

    assert Fliplr(1)(image=np.array([[1, 2]], np.uint8)).tolist() == [[2, 1]]


def test_mmocr_random_crop_runs():
    from mmocr.datasets.transforms import TextDetRandomCrop

    polygon = np.array([10, 10, 20, 10, 20, 20, 10, 20], np.float32)
    results = TextDetRandomCrop((32, 32), positive_sample_ratio=1)(
        dict(
            img=np.zeros((64, 64, 3), np.uint8),
            gt_polygons=[polygon],
            gt_bboxes=np.array([[10, 10, 20, 20]], np.float32),
            gt_bboxes_labels=np.zeros(1, np.int64),
            gt_ignored=np.zeros(1, bool),
        )
    )
    assert results['img'].shape == (32, 32, 3)


def test_mim_finds_the_tools_and_configs():
    code = (
        'import os; from mim.utils import get_installed_path as root;'
        'print(*sorted(os.listdir(root("ctbd_mm") + "/.mim")))'
    )
    assert run_python(code) == 'benchmarks configs model-index.yml tools'
