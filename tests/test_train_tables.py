import runpy
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from ctbd_mm.geometry.polygons import convert_boxes_to_quads
from ctbd_mm.io.annotations import write_annotations
from ctbd_mm.layout.tables import load_table_weights, recognize_tables
from ctbd_mm.linker.pipeline import build_blocks
from ctbd_mm.structures.page import Page
from ctbd_mm.structures.table import Table, TableCell

TOOL = Path(__file__).parents[1] / 'tools' / 'train_tables.py'


def run_tool(monkeypatch, *arguments):
    monkeypatch.setattr('sys.argv', [str(TOOL), *map(str, arguments)])
    runpy.run_path(str(TOOL), run_name='__main__')


def test_train_tables_on_labelled_form_learns_to_read_it_as_a_table(tmp_path, monkeypatch):
    rows = [['Name:', 'Finch'], ['Town:', 'Ashby'], ['Trade:', 'Baker'], ['Subject:', 'Ladders']]
    cells = [TableCell(r, c, [2 * r + c], rows[r][c]) for r in range(4) for c in range(2)]
    boxes = [
        [70 * c.column, 24 * c.row, 70 * c.column + 5 * len(c.text), 24 * c.row + 10] for c in cells
    ]
    page = Page(list(convert_boxes_to_quads(np.array(boxes, float))), [cell.text for cell in cells])
    page = page.with_blocks(build_blocks(page, [cell.indices for cell in cells]))
    labelled = replace(
        page, image_path='form.png', size=(120, 90), tables=[Table(cells, 4, 2, [*range(8)])]
    )
    write_annotations(tmp_path / 'train.json', [labelled])
    assert not recognize_tables(page).tables

    output_path = tmp_path / 'tables.safetensors'
    run_tool(
        monkeypatch, output_path, '--labels', tmp_path / 'train.json', '--pages', 0, '--steps', 100
    )
    (table,) = recognize_tables(page, load_table_weights(output_path)).tables
    assert table.get_row_texts() == rows


def test_train_tables_with_existing_output_keeps_it(tmp_path, monkeypatch, capsys):
    (output_path := tmp_path / 'tables.safetensors').write_text('mine')
    with pytest.raises(SystemExit):
        run_tool(monkeypatch, output_path)
    assert 'exists' in capsys.readouterr().err
    assert output_path.read_text() == 'mine'
