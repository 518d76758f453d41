import sys

import pytest

from ctbd_mm.io.images import image_size
from demo import draw_badge, draw_board, draw_documents, run_demo


def test_demo_prints_the_texts_that_were_drawn(tmp_path, monkeypatch, capsys):
    pytest.importorskip('rapidocr')
    monkeypatch.setattr(sys, 'argv', ['run_demo.py', '--overlay', str(tmp_path)])
    run_demo.main()
    signs, newsletter, receipt = capsys.readouterr().out.split('$ ctbd')

    notices = [' '.join(notice.lines) for notice in draw_board.NOTICES]
    for table, messages in zip(signs.split('\n\n'), (notices, draw_badge.MESSAGES), strict=False):
        rows = table.splitlines()[2:]
        ocr_text = ' '.join(row[: run_demo.COLUMN_WIDTH].strip() for row in rows)
        ctbd_text = ' '.join(row[run_demo.COLUMN_WIDTH :].strip() for row in rows).strip()
        assert ctbd_text == ' '.join(f'{rank}. {text}' for rank, text in enumerate(messages, 1))
        assert not any(message in ocr_text for message in messages if len(message) > 10)
    assert image_size(tmp_path / 'board.jpg.blocks.png') == (draw_board.WIDTH, draw_board.HEIGHT)

    lines = newsletter.splitlines()
    assert f'# {draw_documents.TITLE}' in lines
    for heading, paragraphs in draw_documents.SECTIONS.items():
        assert f'## {heading}' in lines and set(paragraphs) <= set(lines)
    assert f'# {draw_documents.SHOP}' in receipt.splitlines()
    for text, rows in (newsletter, draw_documents.HARVEST), (receipt, draw_documents.RECEIPT):
        assert all(f'| {" | ".join(row)} |' in text for row in rows)
