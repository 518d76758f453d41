import tomllib
from pathlib import Path

ROOT = Path(__file__).parents[1]


def read_project(directory):
    return tomllib.loads((directory / 'pyproject.toml').read_text())['project']


def test_lite_requirements_are_a_subset_of_full_requirements():
    lite, full = read_project(ROOT / 'lite'), read_project(ROOT)
    assert set() < set(lite['dependencies']) < set(full['dependencies'])
    assert lite['optional-dependencies']['ocr'] == full['optional-dependencies']['ocr']
    assert lite['requires-python'] == full['requires-python']
