import runpy
from pathlib import Path

ROOT = Path(__file__).parents[2]


def test_translation_demo_translates_words_and_whole_blocks():
    demo = runpy.run_path(str(ROOT / 'demo' / 'translate_demo.py'))
    (page,) = demo['extract_document'](demo['make_sign_page']()).pages
    table = demo['format_comparison'](page, lambda texts: [f'<{t}>' for t in texts])
    assert [cell.strip() for cell in table.splitlines()[2].split('|')] == [
        'The shop will close early on Friday.',
        '<The> <shop> <will> <close> <early> <on> <Friday.>',
        '<The shop will close early on Friday.>',
    ]
