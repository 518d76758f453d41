import os
import random
import signal
import threading
import time
import zlib
from pathlib import Path

import numpy as np
import pytest
from pdf_builder import RecognizerStub, build_pdf, make_stream, read_page, show_text

from ctbd_mm import BlockLinker
from ctbd_mm.errors import InputError
from ctbd_mm.io.readers import read_pages
from ctbd_mm.io.readers.pdf import stream_pdf_pages
from ctbd_mm.io.readers.pdf.features import detect_features

NOTICE = build_pdf(show_text('Keep the gate') + show_text('closed at night', y=136))


def test_linker_takes_pdf_by_path_or_content(tmp_path):
    path = tmp_path / 'a.bin'
    path.write_bytes(NOTICE)
    for source in path, NOTICE:
        assert [block.text for block in BlockLinker()(source)] == ['Keep the gate closed at night']


def test_encrypted_or_broken_file_is_rejected(tmp_path):
    with pytest.raises(InputError, match=r'encrypted\.pdf: the PDF is encrypted'):
        read_pages(Path(__file__).parent / 'samples' / 'encrypted.pdf')
    path = tmp_path / 'a.pdf'
    for content in NOTICE[:100], b'', b'<html>Not found</html>':
        path.write_bytes(content)
        with pytest.raises(InputError, match=r'a\.pdf: not a PDF, or a broken one$'):
            read_pages(path)


def test_unreadable_page_loses_only_itself():
    pages = list(stream_pdf_pages(build_pdf(show_text('one'), None, show_text('three'))))
    assert [(page.number, page.texts) for page in pages] == [(1, ['one']), (2, []), (3, ['three'])]
    assert [bool(page.errors) for page in pages] == [False, True, False]


def test_failure_of_ocr_loses_only_its_region():
    def recognize(image, lines_only):
        raise MemoryError

    page = read_page(show_text('one'), recognizer=recognize, ocr='always')
    assert page.texts == ['one'] and 'MemoryError' in page.errors[0]


def test_long_document_is_complete_even_if_its_file_is_deleted(tmp_path):
    path = tmp_path / 'a.pdf'
    path.write_bytes(build_pdf(*(show_text(number) for number in range(90))))
    for page in stream_pdf_pages(path):
        assert page.texts == [str(page.number - 1)]
        if page.number == 50:
            path.unlink()
    assert page.number == 90


@pytest.mark.parametrize('entry', ['2.5', '3 0 R'])
def test_user_unit_scales_coordinates(entry):
    page = read_page(show_text('gate'), page=f'/UserUnit {entry}', extras=['2.5'])
    assert (page.size, page.styles[0].font_size) == ((750, 500), 30)
    expected = 2.5 * read_page(show_text('gate')).polygons[0]
    np.testing.assert_allclose(page.polygons[0], expected, atol=0.03)


def test_detect_features_searches_object_streams():
    stream = make_stream(
        zlib.compress(b'9 0 <</UserUnit 2>>' * 9), '/Type/ObjStm/Filter/FlateDecode'
    )
    assert detect_features(build_pdf('', extras=[stream])).has_user_units
    assert not any(detect_features(NOTICE))


def test_degenerate_content_gives_finite_units_and_no_error():
    generator = random.Random(0)
    templates = [
        '{} {} {} {} {} {} cm',
        '{} {} {} {} re f',
        '{} {} {} {} re W n',
        '{} w {} {} m {} {} l S',
        '{} g',
        'q',
        'Q',
        'BT /F {} Tf {} {} Td (ab ´c) Tj ET',
        'BT /I 9 Tf {} Tr {} Tz (x y) Tj ET',
        'BT /F 12 Tf 50 50 Td {} Tc (gate) Tj ET',
        'BT /F 12 Tf 50 50 Td ( ) Tj () Tj ET',
    ]
    numbers = [0, 0, 1, 1, 1, 3, -1, 0.0001, 12, 50, 100, 1000000]
    contents = [
        ' '.join(
            template.format(*generator.choices(numbers, k=6))
            for template in generator.choices(templates, k=7)
        )
        for _ in range(300)
    ]
    for page in stream_pdf_pages(build_pdf(*contents), None, RecognizerStub()):
        assert not page.errors, contents[page.number - 1]
        assert np.isfinite(page.polygons).all() and all(page.texts)


@pytest.mark.filterwarnings('ignore:.*multi-threaded.*:DeprecationWarning')
def test_fork_while_another_thread_reads_does_not_hang_child():
    is_done = threading.Event()

    def read_repeatedly():
        while not is_done.is_set():
            list(stream_pdf_pages(NOTICE))

    thread = threading.Thread(target=read_repeatedly)
    thread.start()
    try:
        for _ in range(5):
            time.sleep(0.01)
            if (process_id := os.fork()) == 0:
                signal.alarm(20)
                os._exit(0 if next(stream_pdf_pages(NOTICE)).texts else 1)
            assert os.waitpid(process_id, 0)[1] == 0
    finally:
        is_done.set()
        thread.join()
