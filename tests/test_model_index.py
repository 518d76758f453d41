from pathlib import Path

from modelindex import load

ROOT = Path(__file__).resolve().parents[1]


def test_index_lists_every_config_once():
    index = load(str(ROOT / 'model-index.yml'))
    configs = [path for path in (ROOT / 'configs').rglob('*.py') if '_base_' not in path.parts]
    assert sorted(ROOT / model.config for model in index.models) == sorted(configs)
    assert {model.in_collection for model in index.models} == {c.name for c in index.collections}


def test_config_base_names_are_unique():
    configs = [path.name for path in (ROOT / 'configs').rglob('*.py') if '_base_' not in path.parts]
    package = [path.name for path in (ROOT / 'ctbd_mm').rglob('*.py') if '.mim' not in path.parts]
    others = [path.name for name in ('tools', 'benchmarks') for path in (ROOT / name).rglob('*.py')]
    bases = [path.name for path in (ROOT / 'configs' / '_base_').rglob('*.py')]
    everything = configs + package + others + bases
    assert [name for name in configs if everything.count(name) > 1] == []
