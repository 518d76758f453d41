import json
import runpy
from pathlib import Path

import numpy as np

from ctbd_mm.io.annotations import write_annotations
from ctbd_mm.structures.page import Page, Unit

ROOT = Path(__file__).parents[2]
CLASSIFY = runpy.run_path(str(ROOT / 'tools' / 'classify_blocks.py'))


def test_classifier_separates_classes_only_with_blocks(tmp_path, capsys):
    classes = {'name': ['ABAB', 'BABA'], 'phone number': ['AABB', 'BBAA']}
    classes['name'][1] = CLASSIFY['compute_digest']('BABA')
    lines = [
        [Unit(np.array([x, 0, x + 1, 1]) * 20 + [0, 200 * y] * 2, c) for x, c in enumerate(text)]
        for y, text in enumerate(['ABAB', 'BABA', 'AABB', 'BBAA', 'CCCC'])
    ]
    for name in 'train.json', 'val.json':
        write_annotations(tmp_path / name, [Page.from_blocks('sign.png', 99, 999, lines)])
    (tmp_path / 'classes.json').write_text(json.dumps(classes))
    CLASSIFY['main']([f'--data-root={tmp_path}', f'--classes={tmp_path}/classes.json'])
    alone, linked, true, _, summary = capsys.readouterr().out.splitlines()[2:]
    assert (
        alone.count('| 50.0 /') == linked.count('100.0 / 100.0') == true.count('100.0 / 100.0') == 4
    )
    assert summary == '4 training blocks. Tested on 16 units of: 2 name, 2 phone number.'
