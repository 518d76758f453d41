import pytest

from ctbd_mm.engine.overrides import load_config
from ctbd_mm.errors import InputError

CONFIG = """
data_root = 'old'
model = dict()
ours = dict(data_root=data_root, ann_file='train.json')
other = dict(data_root='elsewhere', ann_file='train.json')
train_dataloader = dict(dataset=dict(datasets=[dict(dataset=ours), other]))
test_dataloader = dict(dataset=dict(data_root=data_root, ann_file='val.json'))
"""


@pytest.fixture
def config(tmp_path):
    path = tmp_path / 'mine.py'
    path.write_text(CONFIG)
    return path


@pytest.mark.parametrize('how', [dict(data_root='new'), dict(cfg_options={'data_root': 'new'})])
def test_data_root_changes_nested_datasets_only(config, how):
    ours, other = load_config(config, **how).train_dataloader.dataset.datasets
    assert (ours.dataset.data_root, other.data_root) == ('new', 'elsewhere')


@pytest.mark.parametrize(
    ('files', 'chosen'),
    [([], 'val.json'), (['test.json'], 'test.json'), (['test.json', 'val.json'], 'val.json')],
)
def test_json_of_test_split_is_used_only_without_val_json(config, tmp_path, files, chosen):
    for name in files:
        (tmp_path / name).touch()
    assert load_config(config, data_root=tmp_path).test_dataloader.dataset.ann_file == chosen


def test_explicit_option_overrides_data_root(config):
    options = {'test_dataloader.dataset.data_root': 'third'}
    cfg = load_config(config, data_root='new', cfg_options=options, given_units=True)
    assert cfg.test_dataloader.dataset.data_root == 'third'
    assert (cfg.model.given_units, cfg.work_dir) == (True, 'work_dirs/mine')


def test_unused_data_root_raises(config):
    config.write_text("train_dataloader = dict(dataset=dict(type='GeneratedSceneDataset'))")
    with pytest.raises(InputError, match='no dataset reads data_root'):
        load_config(config, data_root='new')


def test_option_below_a_named_detector_config_changes_its_model():
    options = {'model.detector.model.backbone.init_cfg': None}
    backbone = load_config('dbnet_cute.py', cfg_options=options).model.detector.model.backbone
    assert (backbone.depth, backbone.init_cfg) == (18, None)


@pytest.mark.parametrize('key', ['data_root.name', 'train_dataloader.dataset.datasets.7.ann_file'])
def test_option_below_a_missing_entry_raises(config, key):
    with pytest.raises(InputError, match=f'cannot set the config option {key}'):
        load_config(config, cfg_options={key: 1})
