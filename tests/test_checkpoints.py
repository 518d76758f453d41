import os
import pickle

import numpy as np
import pytest
import torch
from mmengine.config import ConfigDict
from mmengine.logging import HistoryBuffer, MessageHub
from mmengine.runner import CheckpointLoader, load_checkpoint
from safetensors.torch import save_file
from torch import nn

from ctbd_mm.checkpoints import load_weights, read_checkpoint, require_loaded_weights
from ctbd_mm.errors import InputError


def build_network(width=2):
    return nn.Sequential(nn.Linear(1, width), nn.BatchNorm1d(width))


class DirectoryMaker:
    def __init__(self, path):
        self.path = str(path)

    def __reduce__(self):
        return os.makedirs, (self.path,)


@pytest.mark.parametrize('name', ['weights.pth', 'weights.SafeTensors'])
def test_load_weights_copies_every_tensor(tmp_path, name):
    source, target = build_network(), build_network()
    (torch.save if name.endswith('pth') else save_file)(source.state_dict(), tmp_path / name)
    load_weights(target, tmp_path / name)
    torch.testing.assert_close(target.state_dict(), source.state_dict())


def test_prefix_and_ignore_select_the_keys(tmp_path):
    source, target = build_network(), build_network()
    state = {f'body.{k}': v for k, v in source.state_dict().items() if 'tracked' not in k}
    extras = {'body.fc.weight': torch.ones(1), 'head.weight': torch.ones(1)}
    torch.save({'state_dict': state | extras}, tmp_path / 'a.pth')
    load_weights(target, tmp_path / 'a.pth', prefix='body.', ignore=['fc.'])
    assert torch.equal(target[0].weight, source[0].weight)


def test_load_weights_with_mismatch_names_keys_and_changes_nothing(tmp_path):
    state = build_network().state_dict()
    state['extra'], state['0.weight'] = state.pop('1.bias'), torch.ones(3, 1)
    torch.save(state, tmp_path / 'a.pth')
    target = build_network()
    bias = target[0].bias.clone()
    with pytest.raises(InputError) as error:
        load_weights(target, tmp_path / 'a.pth')
    assert str(error.value) == (
        f'{tmp_path / "a.pth"}: the keys do not fit the model: 1 missing from the file (1.bias); '
        '1 not in the model (extra); 1 of another shape (0.weight is [3, 1], not [2, 1])'
    )
    assert torch.equal(target[0].bias, bias)


@pytest.fixture
def upstream_checkpoint(tmp_path):
    hub = MessageHub(str(tmp_path))
    hub.update_scalar('train/loss', 0.5)
    hub.update_info_dict({'iter': 7, 'best_score': np.float64(1)})
    meta = {
        'dataset_meta': ConfigDict(classes={'text'}, palette=np.arange(3), names=np.array(['a'])),
        'config': 'print("run")',
    }
    upstream = {
        'state_dict': build_network().state_dict(),
        'message_hub': hub.state_dict(),
        'meta': meta,
    }
    torch.save(upstream, tmp_path / 'a.pth')
    return tmp_path / 'a.pth'


def test_mmengine_loads_upstream_checkpoint_completely(upstream_checkpoint):
    with torch.serialization.safe_globals([np.ndarray]):
        checkpoint = load_checkpoint(build_network(), str(upstream_checkpoint))
        assert np.ndarray in torch.serialization.get_safe_globals()
    hub, meta = checkpoint['message_hub'], checkpoint['meta']
    assert hub['runtime_info'] == {'iter': 7, 'best_score': 1}
    assert hub['log_scalars']['train/loss'].statistics('mean') == 0.5
    assert meta['config'] == 'print("run")'
    assert meta['dataset_meta'].classes == {'text'}
    assert meta['dataset_meta'].palette.tolist() == [0, 1, 2]
    assert meta['dataset_meta'].names.tolist() == ['a']
    # They were admitted for that call only.
    assert 'builtins.getattr' in torch.serialization.get_unsafe_globals_in_checkpoint(
        upstream_checkpoint
    )


def test_mmengine_keeps_its_map_location(upstream_checkpoint):
    assert CheckpointLoader.load_checkpoint(str(upstream_checkpoint), 'meta')['state_dict'][
        '0.bias'
    ].is_meta


def test_our_own_reader_keeps_only_plain_data(upstream_checkpoint):
    checkpoint = read_checkpoint(upstream_checkpoint)
    assert checkpoint['message_hub']['runtime_info'] == {'iter': 7}
    assert 'config' not in checkpoint['meta']


class AttributeGetter:
    def __reduce__(self):
        return getattr, (HistoryBuffer, '__init__')


@pytest.mark.parametrize('is_zip', [True, False])
@pytest.mark.parametrize('source', ['file', 'download'])
@pytest.mark.parametrize('kind', ['call', 'getattr', 'object array'])
def test_mmengine_rejects_executable_objects(tmp_path, monkeypatch, source, kind, is_zip):
    monkeypatch.setenv('TORCH_HOME', str(tmp_path))
    path = tmp_path / 'hub' / 'checkpoints' / 'a.pth'  # cached, so nothing is fetched
    path.parent.mkdir(parents=True)
    objects = {
        'call': DirectoryMaker(tmp_path / 'made'),
        'getattr': AttributeGetter(),
        'object array': np.array([None]),
    }
    torch.save(
        {'state_dict': {}, 'meta': objects[kind]}, path, _use_new_zipfile_serialization=is_zip
    )
    monkeypatch.setattr(torch.hub, 'download_url_to_file', None)
    with pytest.raises(pickle.UnpicklingError):
        CheckpointLoader.load_checkpoint(str(path) if source == 'file' else 'https://invalid/a.pth')
    assert not (tmp_path / 'made').exists()


@pytest.mark.parametrize('is_zip', [True, False])
def test_our_reader_runs_no_code_even_with_the_check_turned_off(tmp_path, monkeypatch, is_zip):
    monkeypatch.setenv('TORCH_FORCE_NO_WEIGHTS_ONLY_LOAD', '1')
    torch.save(
        {'state_dict': {}, 'meta': DirectoryMaker(tmp_path / 'made')},
        tmp_path / 'a.pth',
        _use_new_zipfile_serialization=is_zip,
    )
    with pytest.raises(InputError, match='could run code'):
        read_checkpoint(tmp_path / 'a.pth')
    assert not (tmp_path / 'made').exists()


@pytest.mark.parametrize('name', ['a.pth', 'a.safetensors'])
@pytest.mark.parametrize('kept_bytes', [None, 0, 100])
def test_read_checkpoint_with_missing_or_truncated_file_names_it(tmp_path, name, kept_bytes):
    path = tmp_path / name
    if kept_bytes is not None:
        (torch.save if name.endswith('pth') else save_file)(build_network().state_dict(), path)
        path.write_bytes(path.read_bytes()[:kept_bytes])
    with pytest.raises(InputError, match=f'{name}: cannot read the checkpoint: .+$') as error:
        read_checkpoint(path)
    assert '\n' not in str(error.value)


def test_weights_that_no_file_filled_are_named(tmp_path):
    model = nn.ModuleDict({'body': build_network(), 'head': nn.Linear(2, 1)})
    torch.save(model['body'].state_dict(), tmp_path / 'a.pth')
    load_weights(model['body'], tmp_path / 'a.pth')
    require_loaded_weights(model['body'])
    with pytest.raises(InputError, match=r'2 weights would be random \(head.weight, head.bias\)'):
        require_loaded_weights(model)
