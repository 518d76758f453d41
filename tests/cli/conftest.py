from itertools import groupby

import numpy as np
import pytest

from ctbd_mm import pipeline
from ctbd_mm.geometry.polygons import compute_bounding_boxes, convert_boxes_to_quads
from ctbd_mm.structures.blocks import Block, join_texts


class ColumnLinker:
    """Links units with the same left edge, top down, so that its output is predictable."""

    def __init__(self):
        self.checkpoints, self.images, self.batches = [], [], []

    def build(self, checkpoint, version):
        self.checkpoints.append(checkpoint)
        return self

    def batch(self, pages, images):
        self.batches.append(pages)
        return [self(p.polygons, p.texts, image) for p, image in zip(pages, images, strict=True)]

    def __call__(self, polygons, texts=None, image=None):
        self.images.append(image)
        boxes = compute_bounding_boxes(polygons)
        blocks = []
        for left in np.unique(boxes[:, 0]):
            chain = [int(i) for i in boxes[:, 1].argsort(kind='stable') if boxes[i, 0] == left]
            lines = [list(line) for _, line in groupby(chain, lambda index: boxes[index, 1] // 10)]
            line_texts = [join_texts(texts[i] for i in line) if texts else '' for line in lines]
            polygon = convert_boxes_to_quads(boxes[chain[0]])
            blocks.append(Block(chain, join_texts(line_texts), polygon, 0.75, lines, line_texts))
        return blocks


@pytest.fixture
def linker(monkeypatch, tmp_path):
    """Run in an empty directory, with `ColumnLinker` and no layout analysis."""
    linker = ColumnLinker()
    monkeypatch.setattr(pipeline, '_load_linker', linker.build)
    monkeypatch.setattr('ctbd_mm.layout.analyze_pages', lambda pages, *checkpoints: pages)
    monkeypatch.chdir(tmp_path)
    return linker
