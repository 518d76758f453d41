"""One 400 x 200 image with "Hello, world" above "again", in each service's schema."""

import json
import re
from itertools import batched, pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from ctbd_mm.errors import InputError
from ctbd_mm.geometry.polygons import convert_boxes_to_quads
from ctbd_mm.io.readers import pages_from_result
from ctbd_mm.io.rescaling import rescale_page_to_image

SIZE = 400, 200
TEXTS = ['Hello,', 'world', 'again']
QUADS = convert_boxes_to_quads(np.array([[0, 20, 66, 40], [80, 20, 135, 40], [0, 50, 55, 70]]))
LINES = [[0, 1], [2]]


def build_textract_response(quads=QUADS, **more):
    def block(kind, name, children=(), quad=quads[0], text=None):
        return {
            'BlockType': kind,
            'Id': name,
            'Text': text,
            'Confidence': 50,
            'Geometry': {'Polygon': [{'X': x, 'Y': y} for x, y in (quad / SIZE).tolist()]},
            'Relationships': [{'Type': 'CHILD', 'Ids': list(children)}] if children else None,
        }

    blocks = [block('PAGE', 'p', 'ab'), block('LINE', 'a', '01'), block('LINE', 'b', '2')]
    blocks += [block('WORD', str(i), (), quads[i], TEXTS[i]) for i in (2, 0, 1)]
    return {'DocumentMetadata': {'Pages': 1}, 'Blocks': blocks, **more}


def build_vision_word(text, box, end=None):
    vertices = [
        {axis: value for axis, value in zip('xy', point, strict=True) if value}
        for point in convert_boxes_to_quads(np.array(box)).tolist()
    ]
    symbols = [{'text': character} for character in text]
    if end:
        symbols[-1]['property'] = {'detectedBreak': {'type': end}}
    return {'boundingBox': {'vertices': vertices}, 'symbols': symbols, 'confidence': 0.5}


VISION_WORDS = [
    build_vision_word('Hello', [0, 20, 58, 40]),
    build_vision_word(',', [60, 30, 66, 40], 'SPACE'),
    build_vision_word('world', [80, 20, 135, 40], 3),
    build_vision_word('again', [0, 50, 55, 70], 'LINE_BREAK'),
]
VISION_PAGE = {'width': 400, 'height': 200, 'blocks': [{'paragraphs': [{'words': VISION_WORDS}]}]}
VISION = {'fullTextAnnotation': {'pages': [VISION_PAGE], 'text': 'Hello, world\nagain\n'}}


def build_azure_lines(key, polygon):
    return [
        {'words': [{'text': TEXTS[i], key: polygon(QUADS[i]), 'confidence': 0.5} for i in line]}
        for line in LINES
    ]


AZURE_2 = {'page': 1, 'angle': 0, 'width': 400, 'height': 200, 'unit': 'pixel'} | {
    'lines': build_azure_lines('boundingBox', lambda quad: quad.ravel().tolist())
}
AZURE_4 = {'pageNumber': 1, 'angle': 0, 'width': 4, 'height': 2, 'unit': 'inch'} | {
    'words': [
        {
            'content': text,
            'polygon': (quad.ravel() / 100).tolist(),
            'confidence': 0.5,
            'span': {'offset': offset, 'length': len(text)},
        }
        for text, quad, offset in zip(TEXTS, QUADS, (0, 7, 13), strict=True)
    ],
    'lines': [{'spans': [{'offset': 0, 'length': 12}]}, {'spans': [{'offset': 13, 'length': 5}]}],
}
POINTS = build_azure_lines(
    'boundingPolygon', lambda quad: [dict(x=x, y=y) for x, y in quad.tolist()]
)


def build_document(page_number=1):
    """Document AI omits a zero, and writes 64-bit integers as strings."""
    tokens = [
        {
            'layout': {
                'textAnchor': {
                    'textSegments': [
                        {'endIndex': str(end)} | ({'startIndex': str(start)} if start else {})
                    ]
                },
                'boundingPoly': word['boundingBox'],
                'confidence': 0.5,
            }
        }
        for word, (start, end) in zip(VISION_WORDS, pairwise([0, 5, 7, 13, 19]), strict=True)
    ]
    page = {'pageNumber': page_number, 'dimension': {'width': 400, 'height': 200}, 'tokens': tokens}
    return {'text': 'Hello, world\nagain\n', 'pages': [page]}


RESULTS = {
    'document ai': build_document(),
    'document ai response': {'document': build_document()},
    'textract': build_textract_response(),
    'textract in parts': [
        {'Blocks': build_textract_response()['Blocks'][:2], 'NextToken': 'more'},
        {'Blocks': build_textract_response()['Blocks'][2:]},
    ],
    'vision': VISION,
    'vision batch': {'responses': [VISION]},
    'azure 2': {'status': 'succeeded', 'analyzeResult': {'readResults': [AZURE_2]}},
    'azure 4': {'status': 'succeeded', 'analyzeResult': {'pages': [AZURE_4]}},
    'azure 4 result': {'modelId': 'prebuilt-read', 'pages': [AZURE_4]},
    'azure image analysis': {
        'metadata': {'width': 400, 'height': 200},
        'readResult': {'blocks': [{'lines': POINTS}]},
    },
}


def convert_to_client_object(value):
    def renamed(record):
        return {re.sub('[A-Z]', lambda m: '_' + m[0].lower(), key): record[key] for key in record}

    return json.loads(json.dumps(value), object_hook=lambda r: SimpleNamespace(**renamed(r)))


@pytest.mark.parametrize('name', RESULTS)
def test_every_service_gives_the_same_units(name):
    forms = [RESULTS[name], json.dumps(RESULTS[name]).encode()]
    for form in forms + [convert_to_client_object(RESULTS[name])] * ('textract' not in name):
        (page,) = pages_from_result(form)
        np.testing.assert_allclose(rescale_page_to_image(page, SIZE).polygons, QUADS, atol=1e-9)
        assert (page.texts, page.lines, page.scores, page.angle) == (TEXTS, LINES, [0.5] * 3, 0)


def test_textracts_unknown_page_takes_the_shape_that_its_letters_suggest():
    (page,) = pages_from_result(build_textract_response())
    assert (page.size, page.size_is_guessed) == ((2000, 1000), True)
    turned = (QUADS[..., ::-1] * (-1, 1) + (200, 0)) * (2, 0.5)  # clockwise, in the same fractions
    (page,) = pages_from_result(build_textract_response(turned))
    assert (page.size, page.angle) == ((1000, 2000), 90)


def test_responses_for_two_images_stay_two_pages():
    for result in build_textract_response(), VISION:
        pages = pages_from_result([result, result])
        assert [(page.number, page.texts) for page in pages] == [(1, TEXTS), (2, TEXTS)]


def test_visions_list_of_annotations_starts_with_the_whole_text():
    words = [
        {'description': text, 'boundingPoly': VISION_WORDS[0]['boundingBox']}
        for text in ['a b\n', 'a', 'b']
    ]
    for result in {'textAnnotations': words}, words, words[1:]:
        assert pages_from_result(result)[0].texts == ['a', 'b']
    assert pages_from_result({'responses': [{}]})[0].polygons == []


def test_apples_y_points_up():
    rows = [('upper', 0.5, [0.1, 0.8, 0.25, 0.1]), ('lower', 0.5, [0.1, 0.1, 0.25, 0.1])]
    for form in rows, json.dumps(rows), repr(rows):
        page = rescale_page_to_image(pages_from_result(form)[0], SIZE)
        corners = np.array(page.polygons)[:, ::2]
        np.testing.assert_allclose(corners, [[[40, 20], [140, 40]], [[40, 160], [140, 180]]])
    assert len(pages_from_result([rows, rows])) == 2
    (in_pixels,) = pages_from_result([('upper', 0.5, (40.0, 20.0, 140.0, 40.0))])
    assert in_pixels.polygons[0][::2].tolist() == [[40, 20], [140, 40]]


@pytest.mark.parametrize(
    ('result', 'cause'),
    [
        ({'JobStatus': 'IN_PROGRESS'}, 'job is IN_PROGRESS'),
        (RESULTS['textract in parts'][0], 'follow NextToken'),
        ({'responses': [{'error': {'message': 'Bad image data.'}}]}, 'Bad image data'),
        ({'error': {'code': '401', 'message': 'Access denied'}}, 'Access denied'),
        ({'status': 'running', 'lastUpdatedDateTime': ''}, 'operation is "running"'),
        ({'analyzeResult': {'readResults': [{'unit': 'inch'}]}}, 'includeTextDetails'),
        ({'documentLayout': {'blocks': []}}, 'no token polygons'),
        ({'text': 'Hello', 'pages': [{'pageNumber': 1}]}, 'no token polygons'),
        (build_document() | {'text': ''}, 'a text anchor ends at 5'),
    ],
)
def test_failed_or_partial_result_is_no_empty_page(result, cause):
    with pytest.raises(InputError, match=cause):
        pages_from_result(result)


@settings(max_examples=200, deadline=None, derandomize=True)
@given(
    st.sampled_from(sorted(RESULTS)),
    st.integers(0, 999),
    st.sampled_from(['null', '[]', '"x"', '-1', '0', '{}', '1e999']),
)
def test_result_with_one_wrong_value_is_read_or_rejected(name, place, wrong):
    text = json.dumps(RESULTS[name])
    values = list(re.finditer(r'(?<=: )("[^"]*"|[\d.]+|\[[^][]*\]|\{[^{}]*\})', text))
    start, stop = values[place % len(values)].span()
    try:
        pages = pages_from_result(text[:start] + wrong + text[stop:])
    except InputError:
        return
    for page in pages:
        assert all(np.isfinite(polygon).all() for polygon in page.polygons)


def split_textract_job(page_count, blocks_per_response):
    blocks = []
    for number in range(1, page_count + 1):
        text = json.dumps(build_textract_response()['Blocks'])
        renamed = json.loads(re.sub(r'"([pab012])"', rf'"\1-{number}"', text))
        blocks += [{**block, 'Page': number} for block in renamed]
    header = {'JobStatus': 'SUCCEEDED', 'DocumentMetadata': {'Pages': page_count}}
    responses = [
        {**header, 'Blocks': list(chunk), 'NextToken': 'more'}
        for chunk in batched(blocks, blocks_per_response)
    ]
    del responses[-1]['NextToken']
    return responses


@pytest.mark.parametrize('page_count', [1, 3])
@pytest.mark.parametrize('blocks_per_response', [1, 2, 3, 4, 6])
def test_textract_job_with_any_response_missing_is_rejected(page_count, blocks_per_response):
    responses = split_textract_job(page_count, blocks_per_response)
    assert [page.texts for page in pages_from_result(responses)] == [TEXTS] * page_count
    for index in range(len(responses)):
        if remaining := responses[:index] + responses[index + 1 :]:
            with pytest.raises(InputError, match='incomplete Textract job'):
                pages_from_result(remaining)


def test_textract_job_filtered_to_lines_is_read():
    (response,) = split_textract_job(2, 100)
    response['Blocks'] = [block for block in response['Blocks'] if block['BlockType'] == 'LINE']
    assert [len(page.polygons) for page in pages_from_result(response)] == [2, 2]


@pytest.mark.parametrize('degrees', [-40, 8, 25, 115, 205])
def test_skewed_textract_page_gets_its_true_aspect_ratio(degrees):
    points = (QUADS @ [1, 1j] - (70 + 45j)) * np.exp(1j * np.radians(degrees)) + (200 + 100j)
    (page,) = pages_from_result(build_textract_response(np.stack([points.real, points.imag], -1)))
    assert (page.size, page.angle) == ((2000, 1000), degrees % 360)


def test_vision_blank_response_is_an_empty_page():
    for batch in [{}, VISION, {}], {'responses': [{}, VISION, {}]}:
        for form in batch, json.dumps(batch).encode():
            assert [page.texts for page in pages_from_result(form)] == [[], TEXTS, []]
    assert [page.texts for page in pages_from_result(b'{}')] == [[]]


@pytest.mark.parametrize('symbols', [{}, {'symbols': []}])
def test_vision_word_without_symbols_is_no_unit(symbols):
    words = [{'boundingBox': {}, **symbols}, *VISION_WORDS]
    page = {**VISION_PAGE, 'blocks': [{'paragraphs': [{'words': words}]}]}
    assert pages_from_result({'fullTextAnnotation': {'pages': [page]}})[0].texts == TEXTS


def test_document_ai_shards_are_sorted_and_counted():
    shards = [
        build_document(index + 1) | {'shardInfo': {'shardCount': '3', 'shardIndex': str(index)}}
        for index in (2, 0, 1)
    ]
    shards[0]['text'] = shards[0]['text'].replace('again', 'ended')
    assert [page.texts[-1] for page in pages_from_result(shards)] == ['again', 'again', 'ended']
    assert pages_from_result(shards[0])[0].number == 3
    with pytest.raises(InputError, match='expected 3 Document AI shards, got 2'):
        pages_from_result(shards[1:])


def test_document_ai_token_without_trailing_whitespace_still_ends_a_word():
    document = build_document()
    for token in document['pages'][0]['tokens'][1:]:
        (segment,) = token['layout']['textAnchor']['textSegments']
        segment['endIndex'] = str(int(segment['endIndex']) - 1)
    (page,) = pages_from_result(document)
    assert (page.texts, page.lines) == (TEXTS, LINES)


def test_vision_result_without_any_symbols_uses_the_annotations_or_is_rejected():
    words = [{'boundingBox': VISION_WORDS[0]['boundingBox'], 'symbols': []}]
    page = {**VISION_PAGE, 'blocks': [{'paragraphs': [{'words': words}]}]}
    response = {'fullTextAnnotation': {'pages': [page], 'text': 'Hello'}}
    with pytest.raises(InputError, match='no words with symbols'):
        pages_from_result(response)
    response['textAnnotations'] = [
        {'description': 'Hello', 'boundingPoly': words[0]['boundingBox']}
    ]
    assert pages_from_result(response)[0].texts == ['Hello']
