"""Generated documents and their labels."""

import runpy
import sys
from collections import Counter
from pathlib import Path

import numpy as np
import pytest

from ctbd_mm.io.readers.pdf import stream_pdf_pages
from ctbd_mm.layout.samples import UNKNOWN, LabelledPage, label_units, read_regions
from ctbd_mm.linker.api import BlockLinker
from ctbd_mm.structures.blocks import ROLES
from ctbd_mm.synthesis.documents import generate_documents
from ctbd_mm.synthesis.documents.degradation import simulate_ocr_lines

TOOL = Path(__file__).parents[2] / 'tools' / 'generate_documents.py'


@pytest.fixture(scope='module')
def labelled_pages(tmp_path_factory):
    directory = tmp_path_factory.mktemp('documents')
    generate_documents(directory, range(12))
    return [
        LabelledPage(page, label_units(page, read_regions(path.with_suffix('.json'))[page.number]))
        for path in sorted(directory.glob('*.pdf'))
        for page in stream_pdf_pages(path, None, None, 'never')
        if page.texts
    ]


def test_generated_labels_cover_the_words_and_agree_with_the_tags(labelled_pages):
    roles = np.concatenate([labels[:, 0] for _, labels in labelled_pages])
    assert set(roles) >= set(range(len(ROLES)))
    assert (roles == UNKNOWN).mean() < 0.005
    tags = [style.tags for page, _ in labelled_pages for style in page.styles]
    for tag, role in ('H1', 'heading'), ('LI', 'list_item'), ('Table', 'table'):
        counts = Counter(
            ROLES[index]
            for index, path in zip(roles, tags, strict=True)
            if tag in path and 'Caption' not in path  # a table's caption is inside its tag
        )
        assert counts[role] > 0.95 * counts.total()


def test_simulate_ocr_lines_keeps_the_text_and_its_labels(labelled_pages):
    linker = BlockLinker()
    page, labels = max(labelled_pages, key=lambda each: len(each.page.texts))
    source = LabelledPage(page.with_blocks(linker(page)), labels)
    result = simulate_ocr_lines(source, np.random.default_rng(0), linker)
    assert result.page.styles is None
    assert len(result.page.texts) < len(page.texts) / 2
    word_counts = np.bincount(
        result.labels[:, 0] + 1, [len(text.split()) for text in result.page.texts]
    )
    assert word_counts == pytest.approx(np.bincount(labels[:, 0] + 1), abs=5)


def test_tool_is_reproducible_and_replaces_no_file(tmp_path, monkeypatch, capsys):
    generate_documents(tmp_path / 'expected', [5])
    monkeypatch.setattr(sys, 'argv', ['', str(tmp_path), '--count', '1', '--seed', '5'])
    runpy.run_path(str(TOOL), run_name='__main__')
    assert (tmp_path / '00005.json').read_text() == (tmp_path / 'expected/00005.json').read_text()
    with pytest.raises(SystemExit):
        runpy.run_path(str(TOOL), run_name='__main__')
    assert '00005.pdf exists' in capsys.readouterr().err
