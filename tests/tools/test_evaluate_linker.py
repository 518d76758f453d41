import runpy
import sys
from pathlib import Path

from ctbd_mm.io.annotations import write_annotations
from ctbd_mm.structures.page import Page, Unit

TOOL = Path(__file__).parents[2] / 'tools' / 'evaluate_linker.py'


def run_tool(monkeypatch, capsys, *arguments):
    monkeypatch.setattr(sys, 'argv', [str(TOOL), *map(str, arguments)])
    monkeypatch.setattr(sys, 'path', list(sys.path))
    runpy.run_path(str(TOOL), run_name='__main__')
    header, _, *rows = (
        line.strip('| ').split(' | ') for line in capsys.readouterr().out.splitlines()
    )
    return header, rows


def test_robustness_of_short_sign(tmp_path, monkeypatch, capsys):
    sign = [Unit([0, 0, 102, 46], 'NO'), Unit([130, 0, 440, 46], 'PARKING')]
    write_annotations(tmp_path / 'val.json', [Page.from_blocks('sign.png', 500, 99, [sign])])
    header, (row,) = run_tool(monkeypatch, capsys, tmp_path / 'val.json', '--steadiness')
    assert row[1:3] == ['0.0', '0.0'] and row[header.index('180°')] == '0.0'


def test_scores_skip_ignored_units(tmp_path, monkeypatch, capsys):
    no, parking = Unit([0, 0, 51, 23], 'NO'), Unit([65, 0, 220, 23], 'PARKING')
    pages = [
        Page.from_blocks('right.png', 300, 99, [[no, parking]], ignored=[[230, 0, 290, 23]]),
        Page.from_blocks('apart.png', 300, 99, [[no], [parking]]),
        Page.from_blocks('empty.png', 9, 9, []),
    ]
    write_annotations(tmp_path / 'val.json', pages)
    header, rows = run_tool(monkeypatch, capsys, tmp_path / 'val.json')
    assert [row[1] for row in rows] == ['polygons, texts', 'polygons']
    scores = dict(zip(header, rows[0], strict=True))
    # Both pages come out as one block: 1 of 2 found and of 3 true blocks, 1 of 2 found links.
    assert [scores[name] for name in ('block_F1', 'link_F1', 'LA', 'GA')] == [
        '40.0',
        '66.7',
        '100.0',
        '33.3',
    ]


def test_order_is_scored_with_and_without_skew(tmp_path, monkeypatch, capsys):
    top, middle, bottom = ([Unit([0, y, 90, y + 20], 'Closed.')] for y in (0, 200, 400))
    pages = [
        Page.from_blocks('right.png', 99, 500, [top, middle, bottom], page_order=True),
        Page.from_blocks('wrong.png', 99, 500, [bottom, middle, top], page_order=True),
        Page.from_blocks('unmarked.png', 99, 500, [bottom, middle, top]),
    ]
    write_annotations(tmp_path / 'val.json', pages)
    header, rows = run_tool(monkeypatch, capsys, tmp_path / 'val.json', '--skew', 5)
    assert [row[header.index('order_steps')] for row in rows] == ['50.0'] * 4
