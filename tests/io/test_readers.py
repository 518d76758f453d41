"""One two-word image, 200 x 100, in the way each engine writes it."""

import json
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctbd_mm.errors import InputError
from ctbd_mm.io.readers import pages_from_result, read_pages

TEXTS = ['"Thé', 'np.int32(1)&']
BOXES = [[10, 20, 50, 40], [60, 20, 150, 40]]
QUADS = [[[a, b], [c, b], [c, d], [a, d]] for a, b, c, d in BOXES]
FLAT = np.reshape(QUADS, (2, 8)).tolist()
PAIRS = list(zip(QUADS, TEXTS, strict=True))

TSV_HEADER = (
    'level\tpage_num\tblock_num\tpar_num\tline_num\tword_num\t'
    'left\ttop\twidth\theight\tconf\ttext\n'
)
TSV_PAGE = '1\t1\t0\t0\t0\t0\t0\t0\t200\t100\t-1\t\n'
TSV = f"""{TSV_HEADER}{TSV_PAGE}4\t1\t1\t1\t1\t0\t10\t20\t140\t20\t-1
5\t1\t1\t1\t1\t1\t10\t20\t40\t20\t50.0\t"Thé
5\t1\t1\t1\t1\t2\t0\t0\t200\t3\t95\t{' '}
5\t1\t1\t1\t1\t3\t60\t20\t90\t20\t50.0\tnp.int32(1)&
"""
HOCR = """<?xml version="1.0" encoding="UTF-8"?>
<!DOCTYPE html PUBLIC "-//W3C//DTD XHTML 1.0 Transitional//EN" "xhtml1-transitional.dtd">
<html xmlns="http://www.w3.org/1999/xhtml"><body>
<div class='ocr_page' title='image "a; bbox 1.png"; bbox 0 0 200 100'><span class='ocr_caption'>
<span class='ocrx_word' title='bbox 10 20 50 40; x_wconf 50'><em>&quot;T</em>hé</span>
<span class='ocrx_word' title='x_wconf 50; bbox 60 20 150 40'>np.int32(1)&amp;</span>
</span></div></body></html>"""
ALTO = """<alto xmlns="http://www.loc.gov/standards/alto/ns-v4#"><Layout>
<Page WIDTH="200" HEIGHT="100"><PrintSpace><Illustration HPOS="0"/><TextBlock><TextLine>
<String HPOS="10" VPOS="20" WIDTH="40" HEIGHT="20" WC="0.5" CONTENT="&quot;Thé"/><SP/>
<String HPOS="60" VPOS="20" WIDTH="90" HEIGHT="20" WC="0.5" CONTENT="np.int32(1)"/>
<HYP CONTENT="&amp;"/></TextLine></TextBlock></PrintSpace></Page></Layout></alto>"""
DOCTR_WORDS = [
    {'value': TEXTS[0], 'confidence': 0.5, 'geometry': [[0.05, 0.2], [0.25, 0.4]]},
    {'value': TEXTS[1], 'confidence': 0.5, 'geometry': np.divide(QUADS[1], [200, 100]).tolist()},
]
DOCTR_PAGE = {
    'dimensions': [100, 200],
    'blocks': [{'lines': [{'words': DOCTR_WORDS[:1]}]}],
    'tables': [{'cells': [DOCTR_WORDS[1], {**DOCTR_WORDS[0], 'value': ''}]}],
}
MMOCR = {'rec_texts': TEXTS, 'rec_scores': [0.5] * 2, 'det_polygons': FLAT, 'det_scores': [1, 1]}
PADDLE_LINES = [[quad, [text, 0.5]] for quad, text in PAIRS]
PADDLE = {'dt_polys': QUADS * 2, 'rec_polys': QUADS, 'rec_texts': TEXTS, 'rec_scores': [0.5] * 2}
STRUCTURE_LINES = [{'text': text, 'confidence': 0.5, 'text_region': quad} for quad, text in PAIRS]
EASYOCR_DICTS = [{'boxes': quad, 'text': text, 'confident': 0.5} for quad, text in PAIRS]
VALUES = {
    'doctr': {'pages': [DOCTR_PAGE]},
    'doctr page': DOCTR_PAGE,
    'mmocr': MMOCR,
    'mmocr inferencer': {'predictions': [MMOCR], 'visualization': []},
    'mmocr spotter': {'polygons': FLAT, 'scores': [0.5] * 2, 'texts': TEXTS},
    'paddle 2.10': [PADDLE_LINES],
    'paddle 2.5': PADDLE_LINES,
    'paddle 3': PADDLE,
    'paddle 3 wrapped': [{'res': PADDLE}],
    'paddle 3 boxes': {'rec_boxes': BOXES, 'rec_texts': TEXTS, 'rec_scores': [0.5] * 2},
    'pp-structure 3': {
        'overall_ocr_res': {
            **PADDLE,
            'rec_polys': [*QUADS, QUADS[0]],
            'rec_texts': [*TEXTS, ''],
            'rec_scores': [0.5] * 3,
        },
        'parsing_res_list': [{'block_label': 'text', 'block_content': 'x', 'block_bbox': BOXES[0]}],
        'page_index': None,
    },
    'pp-structure 3 server': {
        'result': {'layoutParsingResults': [{'prunedResult': {'overall_ocr_res': PADDLE}}]}
    },
    'pp-structure 2': [
        {'type': 'title', 'bbox': BOXES[0], 'res': STRUCTURE_LINES[:1]},
        {'type': 'figure', 'bbox': BOXES[0], 'res': ''},
        {'type': 'text', 'bbox': BOXES[1], 'res': STRUCTURE_LINES},
    ],
    'rapidocr': [{'box': quad, 'txt': text, 'score': 0.5} for quad, text in PAIRS],
    'rapidocr words': [[[text, 0.5, quad]] for quad, text in PAIRS],
    'easyocr': [[quad, text, 0.5] for quad, text in PAIRS],
    'easyocr dicts': EASYOCR_DICTS,
    'easyocr strings': [json.dumps(row) for row in EASYOCR_DICTS],
}


def format_printed_quad(quad):
    return '[' + ', '.join(f'[np.int32({x}), np.int32({y})]' for x, y in quad) + ']'


FILES = {
    name: json.dumps(value, indent=1, ensure_ascii=False) for name, value in VALUES.items()
} | {
    'tsv': TSV,
    'tsv from a spreadsheet': TSV.replace('\t', ';')
    .replace('50.0', '50,0')
    .replace('"Thé', '"""Thé"'),
    'easyocr with commas': ''.join(f'{(quad, text, 0.5)},\n' for quad, text in PAIRS),
    'hocr': HOCR,
    'hocr with an entity': HOCR.replace('é', '&eacute;'),
    'hocr as loose html': HOCR.replace('<body>', '<head><meta charset=utf-8></head><body>'),
    'alto': ALTO,
    'pp-structure 2 lines': ''.join(json.dumps(row) + '\n' for row in VALUES['pp-structure 2']),
    'easyocr lines': ''.join(json.dumps(row) + '\n' for row in EASYOCR_DICTS),
    'easyocr printed': ''.join(
        f'({format_printed_quad(q)}, {t!r}, np.float64(0.5))\n' for q, t in PAIRS
    ),
    'easyocr printed dicts': ''.join(f'{row}\n' for row in EASYOCR_DICTS),
}
OBJECTS = {
    'rapidocr': SimpleNamespace(
        boxes=np.float32(QUADS), txts=tuple(TEXTS), scores=(0.5, 0.5), img=None, elapse=0
    ),
    'easyocr': [([list(point) for point in np.int32(q)], t, np.float64(0.5)) for q, t in PAIRS],
    'paddle 3': [{**PADDLE, 'rec_polys': list(np.int16(QUADS))}],
    'doctr': SimpleNamespace(pages=[SimpleNamespace(**DOCTR_PAGE)]),
    'mmocr sample': SimpleNamespace(
        pred_instances=SimpleNamespace(
            polygons=list(np.float32(FLAT)), scores=np.full(2, 0.5), texts=TEXTS
        )
    ),
    'pytesseract text': TSV,
    'pytesseract hocr': HOCR.encode(),
    'pytesseract dict': dict(
        level=[5, 5],
        page_num=[1, 1],
        left=[10, 60],
        top=[20, 20],
        width=[40, 90],
        height=[20, 20],
        conf=[50, 50],
        text=TEXTS,
    ),
}


@pytest.fixture
def read(tmp_path):
    def read(text, name='result.txt'):
        (tmp_path / name).write_bytes(text.encode())
        return read_pages(tmp_path / name)

    return read


def assert_is_expected_page(pages):
    (page,) = pages
    np.testing.assert_allclose(page.polygons, QUADS)
    assert (page.texts, page.scores) == (TEXTS, [0.5, 0.5])
    assert page.size in (None, (200, 100))


@pytest.mark.parametrize('name', FILES)
def test_every_file_format_gives_the_same_units(read, name):
    assert_is_expected_page(read(FILES[name]))
    assert_is_expected_page(read('\ufeff' + FILES[name].replace('\n', '\r\n') + '\r\n\r\n'))


@pytest.mark.parametrize('result', [*VALUES.values(), *OBJECTS.values()], ids=[*VALUES, *OBJECTS])
def test_every_result_in_memory_gives_the_same_units(result):
    assert_is_expected_page(pages_from_result(result))


def test_mmocr_own_sample_class_and_a_data_frame_are_read():
    import pandas
    import torch
    from mmengine.structures import BaseDataElement, InstanceData

    units = InstanceData(bboxes=torch.tensor(BOXES), scores=torch.full([2], 0.5), texts=TEXTS)
    sample = BaseDataElement(pred_instances=units, metainfo={'ori_shape': (100, 200)})
    assert_is_expected_page(pages_from_result({'predictions': [sample]}))
    assert_is_expected_page(pages_from_result(pandas.DataFrame(OBJECTS['pytesseract dict'])))


@pytest.mark.parametrize(
    'polygons',
    [
        BOXES,
        QUADS,
        FLAT,
        np.array(QUADS),
        list(np.array(QUADS)),
        [],
        [[]],
        [QUADS[0][:3]],
        [QUADS[0][::2]],
        [None, QUADS[0]],
    ],
)
def test_plain_polygons_are_not_an_engine_result(polygons):
    assert pages_from_result(polygons) is None


@pytest.mark.parametrize(
    'text',
    [
        '',
        '[]',
        'null',
        '[null]',
        '[[]]',
        '[["", 1.0, null]]',
        TSV_HEADER,
        TSV_HEADER + TSV_PAGE,
        '<html><div class="ocr_page"/></html>',
        '<alto><Layout><Page><PrintSpace/></Page></Layout></alto>',
        json.dumps({key: [] for key in MMOCR}),
        json.dumps({key: [] for key in PADDLE}),
        '{"pages": [{"dimensions": [1, 1], "blocks": []}]}',
        '{"shapes": []}',
    ],
)
def test_no_text_is_one_empty_page(read, text):
    assert [page.polygons for page in read(text)] == [[]]


@pytest.mark.parametrize(
    'text',
    [
        json.dumps([None, PADDLE_LINES, PADDLE_LINES[:1]]),
        json.dumps([[], VALUES['easyocr'], VALUES['easyocr'][:1]]),
        json.dumps(
            {
                'pages': [
                    {'dimensions': [1, 1], 'blocks': []},
                    DOCTR_PAGE,
                    {**DOCTR_PAGE, 'tables': []},
                ]
            }
        ),
        TSV_HEADER + TSV_PAGE + TSV + '5\t2\t1\t1\t1\t1\t0\t0\t9\t9\t90\tlast\n',
    ],
    ids=['paddle', 'easyocr', 'doctr', 'tsv'],
)
def test_pages_stay_apart(read, text):
    assert [len(page.polygons) for page in read(text)] == [0, 2, 1]


def test_results_without_texts_or_scores(read):
    (detected,) = pages_from_result({'det_polygons': FLAT, 'det_scores': [0.25, 1]})
    assert (detected.texts, detected.scores) == (['', ''], [0.25, 1])
    (paragraph,) = read(f"[{format_printed_quad(QUADS[0])}, 'one paragraph']\n")
    assert (paragraph.texts, paragraph.scores) == (['one paragraph'], None)


def test_mmocr_nan_score_for_an_empty_text_is_zero():
    (page,) = pages_from_result({**MMOCR, 'rec_texts': ['', 'a'], 'rec_scores': [np.nan, 1]})
    assert page.scores == [0, 1]


def test_named_image_is_kept_unless_paddle_unwarped_it(read):
    assert read(HOCR)[0].image_path == 'a; bbox 1.png'
    for unwarped, expected in (False, 'a.png'), (True, None):
        settings = {'use_doc_preprocessor': unwarped}
        result = {**PADDLE, 'input_path': 'a.png', 'model_settings': settings}
        assert pages_from_result(result)[0].image_path == expected


def test_hocr_character_boxes_make_one_word(read):
    characters = ''.join(
        f'\n <span class="ocrx_cinfo" title="x_bboxes 0 0 1 1">{c}</span>' for c in 'ab'
    )
    assert read(HOCR.replace('<em>&quot;T</em>hé', characters))[0].texts[0] == 'ab'


INVALID_FILES = {
    '2 polygons but 1 texts': json.dumps({**MMOCR, 'rec_texts': ['a']}),
    'unit 0: a coordinate is NaN': FILES['easyocr'].replace('10', 'NaN'),
    'unit 1: the text is int': json.dumps({**MMOCR, 'rec_texts': ['a', 1]}),
    'run the engine with a detector': '{"rec_texts": ["a"]}',
    "malformed docTR result: 'blocks' is missing": '{"pages": [{"dimensions": [1, 1]}]}',
    'row 3 is not a box': json.dumps([*VALUES['easyocr'], 7]),
    'page 2: not in the format': json.dumps([PADDLE, 7]),
    'line 3: not a box': FILES['easyocr printed'] + "(__import__('os').getcwd(), 'a', 1)",
    'line 7: 3 fields under 12 columns': TSV + '5\t1\t1',
    'line 6: malformed Tesseract row': TSV.replace('\t60\t', '\tsixty\t'),
    "column 'conf' is missing": TSV.replace('conf', 'score'),
    'unit 1: the score is NaN': json.dumps({**MMOCR, 'rec_scores': [1, float('nan')]}),
    "line 5: malformed hOCR word: 'bbox' is missing": HOCR.replace('bbox 10', 'box 10'),
    'not valid XML': HOCR[:-40],
    'declares its own entities': '<!DOCTYPE alto [<!ENTITY a "b">]>' + ALTO,
    'depth': '<alto>' * 300 + '</alto>' * 300,
    'nested too deeply': '[' * 900 + '1' + ']' * 900,
    'not valid JSON': FILES['mmocr'][:-9],
    'unknown format': '["texts", "without", "boxes"]',
    'the limit is 50,000': json.dumps({'det_polygons': [[0, 0, 1, 1]] * 50_001}),
    'the file is empty': '',
}


@pytest.mark.parametrize('cause', INVALID_FILES)
def test_bad_files_get_one_line_with_the_name_and_the_cause(read, cause):
    with pytest.raises(InputError) as error:
        read(INVALID_FILES[cause], 'bad.json')
    assert 'bad.json: ' in str(error.value) and cause in str(error.value)
    assert '\n' not in str(error.value)


@settings(max_examples=300, deadline=None, derandomize=True)
@given(
    st.sampled_from(sorted(FILES)),
    st.floats(0, 1),
    st.integers(0, 30),
    st.sampled_from(['', 'null', '[]', '"x"', '-1', '{}']),
)
def test_damaged_file_is_read_or_rejected_but_never_crashes(name, place, length, insert):
    start = int(place * len(FILES[name]))
    try:
        pages = pages_from_result(FILES[name][:start] + insert + FILES[name][start + length :])
    except InputError:
        return
    assert all(np.isfinite(polygon).all() for page in pages for polygon in page.polygons)


def test_pp_structure_2_table_cells_are_moved_to_page_coordinates():
    html = '<table><tr><td colspan="2"><b>a < b</b></td><td></td><td>7</td></tr></table>'
    cells = {'html': html, 'cell_bbox': [[0, 0, 9, 5], [9, 0, 12, 5], [12, 0, 20, 0, 20, 5, 12, 5]]}
    (page,) = pages_from_result(
        [{'type': 'table', 'bbox': [100, 50, 120, 55], 'res': cells, 'img_idx': 2}]
    )
    assert (page.number, page.texts) == (3, ['a < b', '7'])
    assert np.array(page.polygons)[:, ::2].tolist() == [
        [[100, 50], [109, 55]],
        [[112, 50], [120, 55]],
    ]


def test_pp_structure_3_seal_replaces_the_lines_inside_it():
    seal = {'block_label': 'seal', 'block_content': 'Town Hall', 'block_bbox': [0, 0, 55, 55]}
    (page,) = pages_from_result(
        {'overall_ocr_res': PADDLE, 'parsing_res_list': [seal], 'page_index': 4}
    )
    assert (page.number, page.texts) == (5, [TEXTS[1], 'Town Hall'])
