import runpy
import shutil
import subprocess
from pathlib import Path

import mmocr
import pytest
import torch
from mmengine.config import Config
from mmengine.registry import DefaultScope
from mmengine.runner import CheckpointLoader, load_checkpoint
from mmocr.registry import MODELS

from ctbd_mm.checkpoints import load_weights, read_checkpoint
from ctbd_mm.errors import InputError
from ctbd_mm.torch_files import is_pre_zip_file, load_torch_file

MMOCR_FILES = Path(mmocr.__file__).parent / '.mim'


def save_pre_zip(value, path):
    torch.save(value, path, _use_new_zipfile_serialization=False)
    return path


def publish_model(checkpoint, directory, monkeypatch):
    """Run MMOCR's own tool, and wait for the `mv` that it leaves running."""
    torch.save(checkpoint, directory / 'trained.pth')
    tool = runpy.run_path(str(MMOCR_FILES / 'tools/model_converters/publish_model.py'))
    processes, start_process = [], subprocess.Popen

    def record_process(*args, **kwargs):
        processes.append(start_process(*args, **kwargs))
        return processes[-1]

    monkeypatch.setattr(subprocess, 'Popen', record_process)
    tool['process_checkpoint'](str(directory / 'trained.pth'), str(directory / 'model.pth'))
    assert [process.wait() for process in processes] == [0, 0]
    (path,) = directory.glob('model-*.pth')
    return path


@pytest.mark.parametrize(
    'config', ['dbnet/_base_dbnet_resnet18_fpnc.py', 'fcenet/_base_fcenet_resnet50_fpn.py']
)
def test_published_checkpoint_loads_through_both_readers(tmp_path, monkeypatch, config):
    with DefaultScope.overwrite_default_scope('mmocr'):
        model = MODELS.build(Config.fromfile(MMOCR_FILES / 'configs/textdet' / config).model)
    expected = {key: value + 1 for key, value in model.state_dict().items()}
    checkpoint = {'state_dict': expected, 'meta': {'epoch': 1200}, 'optimizer': {}}
    path = publish_model(checkpoint, tmp_path, monkeypatch)
    assert is_pre_zip_file(path)

    load_weights(model, path)
    torch.testing.assert_close(dict(model.state_dict()), expected, rtol=0, atol=0)
    loaded = load_checkpoint(model, str(path), strict=True)
    assert loaded['meta'] == {'epoch': 1200}
    torch.testing.assert_close(loaded['state_dict'], expected, rtol=0, atol=0)


def test_load_torch_file_keeps_dtypes_views_and_shared_storage(tmp_path):
    base = torch.arange(12.0).view(3, 4)
    dtypes = [torch.bool, torch.uint8, torch.int64, torch.half, torch.bfloat16, torch.double]
    expected = [base, base.T[1:], torch.zeros(0), *(base.to(dtype) for dtype in dtypes)]
    loaded = load_torch_file(save_pre_zip(expected, tmp_path / 'a.pth'), 'cpu', weights_only=True)
    torch.testing.assert_close(loaded, expected, check_stride=True)
    loaded[0].zero_()
    assert not loaded[1].any()


def test_pre_zip_download_loads_through_both_readers(tmp_path, monkeypatch):
    path = save_pre_zip({'weight': torch.ones(2)}, tmp_path / 'served.pth')
    monkeypatch.setenv('TORCH_HOME', str(tmp_path))
    monkeypatch.setattr(
        torch.hub, 'download_url_to_file', lambda url, target, progress: shutil.copy(path, target)
    )
    assert read_checkpoint('https://invalid/a.pth')['weight'].tolist() == [1, 1]
    assert CheckpointLoader.load_checkpoint('https://invalid/b.pth')['weight'].tolist() == [1, 1]


def test_read_checkpoint_rejects_every_truncation_of_a_pre_zip_file(tmp_path):
    path = save_pre_zip({'weight': torch.ones(2)}, tmp_path / 'a.pth')
    content = path.read_bytes()
    for byte_count in range(len(content)):
        path.write_bytes(content[:byte_count])
        with pytest.raises(InputError, match=r'a\.pth: cannot read the checkpoint'):
            read_checkpoint(path)
