"""MMOCR's own browse_dataset.py, on our configs."""

import runpy
from pathlib import Path

import mmocr
import pytest

from ctbd_mm.io.images import load_image
from ctbd_mm.visualization import visualizer

TOOL = Path(mmocr.__file__).parent / '.mim/tools/visualizations/browse_dataset.py'
CONFIG = Path(__file__).parents[2] / 'configs' / 'cute_tiny.py'


@pytest.mark.parametrize(
    'options, side',
    [('', 256), ('-m pipeline', 256), ('-p val', 256), ('-p test -m original -t textdet', 64)],
)
def test_browse_dataset_draws_units_at_image_scale(
    small_scenes, tmp_path, monkeypatch, options, side
):
    roots = [f'{p}_dataloader.dataset.data_root={small_scenes}' for p in ('train', 'val', 'test')]
    arguments = [CONFIG, *options.split(), '-o', tmp_path, '-n', 2, '--not-show', '--cfg-options']
    monkeypatch.setattr('sys.argv', list(map(str, [TOOL, *arguments, *roots])))
    drawn, draw = [], visualizer.draw_blocks
    monkeypatch.setattr(visualizer, 'draw_blocks', lambda *a: drawn.append(a) or draw(*a))
    runpy.run_path(str(TOOL), run_name='__main__')
    assert [len(load_image(path)) >= side for path in tmp_path.glob('*.jpg')] == [True, True]
    image, polygons, *_ = drawn[-1]
    assert len(image) == side and side / 3 < max(polygon.max() for polygon in polygons) <= side
