import json
import runpy
from pathlib import Path

import pytest
import torch
from mmengine import init_default_scope
from mmocr.registry import MODELS

from ctbd_mm.engine import cpu_budget_hook
from ctbd_mm.engine.overrides import load_config
from ctbd_mm.models import DQDETR

ROOT = Path(__file__).parents[2]
COMPARE = runpy.run_path(str(ROOT / 'tools' / 'compare.py'))


@pytest.fixture(autouse=True)
def mmocr_scope():
    init_default_scope('mmocr')


def test_compare_trains_for_budget_and_computes_features_once(
    small_scenes, tmp_path, monkeypatch, capsys
):
    monkeypatch.setattr(cpu_budget_hook.CPUBudgetHook, '_read_clock', lambda _, runner: runner.iter)
    mobile = load_config(ROOT / 'configs' / COMPARE['ROWS']['CUTE']).model
    mobile.detector.backbone.update(pretrained=False)
    torch.save(MODELS.build(mobile).state_dict(), tmp_path / 'mobile.pth')
    runs, extract = [], DQDETR.extract_features
    monkeypatch.setattr(DQDETR, 'extract_features', lambda *a: runs.append(1) or extract(*a))
    arguments = [f'--data-root={small_scenes}', f'--work-dir={tmp_path}', '--seconds=2']
    COMPARE['main']([*arguments, f'--detector={tmp_path}/mobile.pth', '--rows', 'LINK', 'Baseline'])
    COMPARE['main']([*arguments, '--no-pixels', '--rows', '+DGSR'])
    assert len(runs) == 4 + 2
    assert capsys.readouterr().out.count('| 3 |') == 3 * 2


def test_compare_reuses_stored_scores_unless_redo(small_scenes, tmp_path, capsys):
    arguments = ['--rows', 'Clustering', f'--data-root={small_scenes}', f'--work-dir={tmp_path}']
    scores_path = tmp_path / 'mean_shift_seed0' / 'scores.json'
    COMPARE['main'](arguments)
    measured = json.loads(scores_path.read_text())
    scores_path.write_text(json.dumps({**measured, 'steps': 777}))
    COMPARE['main'](arguments)
    assert '| 777 |' in capsys.readouterr().out
    COMPARE['main']([*arguments, '--redo'])
    assert json.loads(scores_path.read_text()) == measured


def test_format_mean_and_deviation_uses_sample_deviation():
    assert (
        COMPARE['format_mean_and_deviation']([50, 52, 54]),
        COMPARE['format_mean_and_deviation']([50]),
    ) == ('52.0 ± 2.0', '50.0')


@pytest.mark.parametrize('config', COMPARE['ROWS'].values())
def test_every_row_config_uses_same_data(config):
    assert load_config(ROOT / 'configs' / config).test_dataloader.dataset.data_root == 'data/scenes'
