"""Small inputs for the commands, and functions that inspect their outputs."""

import json
from pathlib import Path

import numpy as np

from ctbd_mm.io.files import write_atomic
from ctbd_mm.io.images import save_image

BOXES = [[10, 10, 50, 30], [100, 10, 150, 30], [10, 40, 50, 60], [100, 40, 150, 60]]
TEXTS = ['no', 'open', 'entry', 'daily']
LINES = 'no entry\nopen daily\n'


def write_result(name='a.json', texts=TEXTS, **fields):
    write_atomic(
        name,
        json.dumps({'rec_boxes': BOXES, 'rec_texts': texts, 'rec_scores': [0.5] * 4, **fields}),
    )
    return name


def write_image(name='a.png', width=200, height=100):
    save_image(name, np.full((height, width, 3), 200, np.uint8))
    return name


def list_visible_files(directory):
    return {path.name for path in Path(directory).iterdir() if not path.name.startswith('.')}


def snapshot(directory='.'):
    files = (path for path in Path(directory).rglob('*') if path.is_file())
    return {path.relative_to(directory): path.read_bytes() for path in files}
