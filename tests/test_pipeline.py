import io
import json
import pickle
import re
import warnings
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from reportlab.pdfgen.canvas import Canvas

from ctbd_mm import BlockLinker, IncompleteDocumentWarning, extract_document, stream_document
from ctbd_mm.cli.ctbd import main
from ctbd_mm.cli.ctbd_data import main as data_main
from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.io import sources
from ctbd_mm.io.annotations import read_annotations
from ctbd_mm.io.images import load_image
from ctbd_mm.structures.page import Page

PDF_PATH = Path(__file__).parents[1] / 'demo' / 'newsletter.pdf'
RESULT = {
    'polygons': [[65, 0, 220, 23], [0, 0, 51, 23]],
    'texts': ['PARKING', 'NO'],
    'scores': [1.0, 0.1],
}


@pytest.fixture
def recognizer(monkeypatch):
    """Replace OCR with a stub that reports the image's width, and fails on a black image."""

    def recognize_image(image, lang, detector, lines_only):
        if not image.any():
            raise RuntimeError('black')
        height, width = image.shape[:2]
        return Page(parse_polygons([[1, 1, 30, 12]]), [str(width)], size=(width, height))

    monkeypatch.setattr('ctbd_mm.io.ocr.recognise', recognize_image)


def encode_frames(frames, image_format='TIFF'):
    frames[0].save(buffer := io.BytesIO(), image_format, save_all=True, append_images=frames[1:])
    return buffer.getvalue()


def test_extract_document_accepts_every_image_type(recognizer, tmp_path):
    image = Image.new('RGB', (64, 48), 'white')
    content = encode_frames([image], 'PNG')
    for name in 'a.png', 'no_suffix':
        (tmp_path / name).write_bytes(content)
    paths = tmp_path / 'a.png', str(tmp_path / 'no_suffix')
    for source in *paths, content, bytearray(content), io.BytesIO(content), image, np.array(image):
        assert extract_document(source).to_text() == '64\n'
    assert extract_document([image, np.ones((20, 40, 3))]).to_text() == '64\n\f\n40\n'


def test_extract_document_accepts_results_in_memory():
    content = json.dumps(RESULT)
    for source in RESULT, content, content.encode():
        (block,) = extract_document(source).pages[0].blocks
        assert (block.text, block.confidence) == ('NO PARKING', pytest.approx(7.2 / 9))
    assert extract_document([]).to_text() == ''


def test_extract_document_scales_result_to_image_in_memory():
    result = {**RESULT, 'width': 300, 'height': 100}
    (page,) = extract_document(result, image=np.zeros((200, 600, 3), np.uint8)).pages
    assert (page.size, page.polygons[0].max()) == ((600, 200), 440)


@pytest.mark.parametrize('output_format', ['text', 'markdown', 'json', 'hocr'])
def test_document_output_equals_ctbd_output(output_format, capsys):
    assert main([str(PDF_PATH), '--format', output_format]) == 0
    assert getattr(extract_document(PDF_PATH), f'to_{output_format}')() == capsys.readouterr().out


def test_pdf_gives_same_result_from_bytes_json_and_pickle():
    document = extract_document(PDF_PATH)
    (expected,) = json.loads(document.to_json())['pages']
    copies = [extract_document(source) for source in (PDF_PATH.read_bytes(), document.to_json())]
    for copy in *copies, pickle.loads(pickle.dumps(document)):
        assert json.loads(copy.to_json())['pages'] == [expected]


def test_stream_document_reads_pdf_lazily(monkeypatch):
    read_numbers = []

    def stream_pdf_pages(*args):
        for number in range(1, 2001):
            read_numbers.append(number)
            yield Page(parse_polygons(RESULT['polygons']), RESULT['texts'], number=number)

    monkeypatch.setattr(sources, 'stream_pdf_pages', stream_pdf_pages)
    assert next(stream_document(PDF_PATH)).blocks[0].text == 'NO PARKING'
    assert len(read_numbers) < 200


def test_failed_page_warns_each_time_and_keeps_other_pages(recognizer):
    content = encode_frames([Image.new('L', (50, 40), level) for level in (255, 0, 255)])
    with warnings.catch_warnings(record=True, action='default') as caught:
        document = extract_document(content)
        assert len(list(stream_document(content))) == 3
    assert document.to_text() == '50\n\f\n\f\n50\n'
    assert document.errors == ["page 2: RuntimeError('black')"]
    messages = [str(item.message) for item in caught if item.category is IncompleteDocumentWarning]
    assert messages == document.errors * 2


def test_source_without_readable_page_raises(recognizer):
    with pytest.raises(InputError, match='black'):
        extract_document(np.zeros((9, 9, 3), np.uint8))


def test_result_for_later_page_gets_that_frame():
    content = encode_frames([Image.new('L', (width, 40), 255) for width in (300, 310, 320)])
    page = Page(parse_polygons(RESULT['polygons']), RESULT['texts'], number=2)
    assert extract_document(page, image=content, pages='2').pages[0].size == (310, 40)
    assert extract_document(page, image=Image.new('L', (330, 40))).pages[0].size == (330, 40)


@pytest.mark.parametrize(
    ('source', 'options', 'message'),
    [
        ('missing.pdf', {}, 'missing.pdf: No such file'),
        (None, {}, 'got NoneType'),
        (np.array(RESULT['polygons']), {}, 'got ndarray; pass boxes'),
        (RESULT, {'pages': 2}, 'no page matches the selection 2'),
        (b'', {}, 'the source is empty'),
        (RESULT['polygons'], {}, "got list; pass boxes as {'polygons'"),
        (RESULT, {'ocr': 'sometimes'}, 'ocr must be one of'),
        (RESULT, {'pages': range(3)}, 'page numbers from 1'),
        (RESULT, {'pages': [2, 5]}, 'no page matches the selection 2,5'),
        (np.zeros((9, 9, 3), np.uint8), {'ocr': 'never'}, 'no text layer'),
    ],
)
def test_extract_document_rejects_invalid_input(source, options, message):
    with pytest.raises(InputError, match=message):
        extract_document(source, **options)


def test_unknown_option_or_role_is_rejected():
    with pytest.raises(TypeError, match='language'):
        extract_document(RESULT, language='ru')
    with pytest.raises(InputError, match="unknown role 'header'"):
        extract_document(RESULT).to_text(skip='page_footer,header')


def test_block_linker_on_image_names_extract_document():
    image = Image.new('RGB', (64, 48))
    for source in 'photo.jpg', image, np.array(image), encode_frames([image]):
        with pytest.raises(InputError, match='extract_document'):
            BlockLinker()(source)


def test_block_linker_computes_roles_once_and_only_on_access(monkeypatch):
    from ctbd_mm.layout import analysis

    calls, analyze_pages = [], analysis.analyze_pages
    monkeypatch.setattr(analysis, 'analyze_pages', lambda p: calls.append(p) or analyze_pages(p))
    blocks = BlockLinker()(PDF_PATH)
    assert blocks[0].text == 'The Orchard Newsletter' and not calls
    roles = {block.text: block.role for block in pickle.loads(pickle.dumps(blocks))}
    assert (roles[blocks[0].text], roles['Russet'], len(calls)) == ('heading', 'table', 1)


def test_pdf_labels_convert_to_data_set_with_roles_and_tables(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    command = [str(PDF_PATH), '--format', 'labelme', '--out', 'labels']
    assert main(command) == main(command) == 0
    assert data_main(['convert', 'labelme', 'labels', '--out', 'data', '--split', 'train']) == 0
    (labelled,) = read_annotations('data/train.json', require_images=True)
    (page,) = extract_document(PDF_PATH).pages
    assert labelled.roles == [block.role for block in page.blocks]
    assert labelled.tables[0].get_row_texts() == page.tables[0].get_row_texts()
    left, top = labelled.polygons[0].min(0).astype(int)
    right, bottom = labelled.polygons[0].max(0).astype(int)
    assert load_image('labels/newsletter.pdf-1.png')[top:bottom, left:right].mean() < 220


def test_skip_option_can_be_repeated(capsys):
    assert main([str(PDF_PATH), '--skip', 'table', '--skip', 'heading']) == 0
    output = capsys.readouterr().out
    assert 'pickers' in output and 'Russet' not in output and 'Orchard' not in output


def test_unreadable_pdf_page_loses_only_that_page(tmp_path, capsys):
    canvas = Canvas(buffer := io.BytesIO())
    for text in 'first', 'second', 'third':
        canvas.drawString(100, 500, text)
        canvas.showPage()
    canvas.save()
    path = tmp_path / 'a.pdf'
    # The page tree's second entry now refers to an object that does not exist.
    path.write_bytes(re.sub(rb'(/Kids \[ \d 0 R )\d', rb'\g<1>0', buffer.getvalue()))
    for _ in range(2):
        assert main([str(path), '--out', str(tmp_path), '--resume']) == 1
        assert capsys.readouterr().err.startswith(f'error: {path}: page 2: ')
    assert (tmp_path / 'a.pdf.blocks.txt').read_text() == 'first\n\f\n\f\nthird\n'


def test_ocr_and_detector_options_reach_the_recognizer(monkeypatch, capsys):
    def recognize_image(image, lang, detector, lines_only):
        return Page(parse_polygons([[9, 9, 99, 30]]), [str(detector)], size=image.shape[1::-1])

    monkeypatch.setattr('ctbd_mm.io.ocr.recognise', recognize_image)
    monkeypatch.setattr('ctbd_mm.io.ocr.check_detector', str)
    assert main([str(PDF_PATH), '--ocr', 'always', '--detector', 'mine.onnx']) == 0
    assert capsys.readouterr().out == 'mine.onnx\n'


@pytest.mark.parametrize(
    ('option', 'name'),
    [('--checkpoint', 'linker'), ('--role-checkpoint', 'roles'), ('--table-checkpoint', 'tables')],
)
def test_checkpoint_option_is_validated_before_any_input(option, name, capsys):
    assert main([str(PDF_PATH), option, 'missing.safetensors']) == 2
    assert capsys.readouterr().out == ''
    weights_path = Path(sources.__file__).parents[1] / 'weights' / f'{name}.safetensors'
    assert main([str(PDF_PATH), option, str(weights_path)]) == 0
    assert capsys.readouterr().out == extract_document(PDF_PATH).to_text()
