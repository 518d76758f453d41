"""Kinds of layout that OCR users report as failing, each on many generated instances."""

from random import Random

import numpy as np
import pytest

from ctbd_mm import BlockLinker

link = BlockLinker()
JAPANESE = (
    '朝の市場には新しい魚が並び、店の人が大きな声で客を呼んでいた。'
    '祖母はコーヒーを一杯飲んでから、川沿いの道をゆっくり歩いて帰った。'
    '「また明日」と言って、小さな子どもたちは三つ目の角で別れた。'
)
THAI = 'กรุ|ณา|ปิ|ด|ปร|ะ|ตู|ทุ|ก|ค|รั้|ง|เมื่|อ|อ|อ|ก|จา|ก|ห้|อ|ง|เรี|ย|น|แล|ะ|ไม่|ทิ้|ง|ข|ย|ะ|ใน|ส|ว|น'
# Ink boxes as [left, top, right, bottom] in a cell of size 1, for glyphs that do not fill it.
SMALL_GLYPHS = {
    **dict.fromkeys('、。', (0.6, 0, 0.92, 0.3)),
    **dict.fromkeys('っゃ', (0.3, 0.15, 0.95, 0.7)),
    '一': (0.04, 0.44, 0.96, 0.56),
    'ー': (0.44, 0.06, 0.56, 0.94),
    '「': (0.3, 0.6, 0.95, 0.95),
    '」': (0.05, 0.05, 0.7, 0.4),
    'り': (0.22, 0.04, 0.8, 0.96),
    'つ': (0.05, 0.25, 0.95, 0.8),
}


def generate_vertical_japanese(random, ink_boxes):
    """Return the boxes and characters of one paragraph in columns, from the right."""
    rows, columns = random.randint(4, 16), random.randint(1, 6)
    count = rows * columns - random.randint(0, rows - 2) * (columns > 1)
    start = random.choice([0, 31, 64])
    text = (JAPANESE * 3)[start : start + count]
    step, pitch = random.uniform(1, 1.25), random.uniform(1.3, 1.9)
    pitch = max(pitch, step + 0.2)
    boxes = []
    for index, character in enumerate(text):
        box = np.array([0.0, 0, 1, 1])
        if ink_boxes:
            inset = [sign * random.uniform(0.02, 0.12) for sign in (1, 1, -1, -1)]
            box = np.array(SMALL_GLYPHS.get(character, box + inset))
        boxes.append(box + [-pitch * (index // rows), step * (index % rows)] * 2)
    return 28 * np.array(boxes), list(text)


def generate_thai_fragments(random, phrase_count):
    """Return the boxes and texts of one line of touching clusters, and its expected text."""
    clusters, boxes, texts, phrases, x = THAI.split('|'), [], [], [], 0.0
    noise = random.uniform(0.01, 0.07)
    for _ in range(phrase_count):
        start = random.randrange(len(clusters) - 6)
        phrase = clusters[start : start + random.randint(6, 20)]
        for cluster in phrase:
            upper = sum(mark in cluster for mark in 'ัิีื่้')
            top = -0.8 if upper > 1 else -0.45 if upper or cluster[0] in 'ปไใ' else 0
            bottom = 1.4 if set(cluster) & set('ุู') else 1
            width = sum(0.6 if c in 'าะเ' else 1 for c in cluster if c.isalpha())
            width *= random.uniform(0.9, 1.1)
            left, right = (x + edge + random.gauss(0, noise) for edge in (0, width))
            boxes.append([left, top + 0.1 * (cluster == 'ะ'), right, bottom])
            x += width
        texts += phrase
        phrases.append(''.join(phrase))
        x += random.uniform(0.6, 0.9)
    return 16 * np.array(boxes), texts, ' '.join(phrases)


@pytest.mark.parametrize('ink_boxes', [False, True])
def test_vertical_japanese_characters_form_one_block(ink_boxes):
    pages = [generate_vertical_japanese(Random(seed), ink_boxes) for seed in range(150)]
    results = zip(link.batch(pages), pages, strict=True)
    correct = [[b.text for b in blocks] == [''.join(texts)] for blocks, (_, texts) in results]
    assert np.mean(correct) >= 0.97


@pytest.mark.parametrize('phrase_count', [1, 2])
def test_thai_fragments_get_spaces_only_between_phrases(phrase_count):
    pages = [generate_thai_fragments(Random(seed), phrase_count) for seed in range(150)]
    results = zip(link.batch([page[:2] for page in pages]), pages, strict=True)
    correct = [[block.text for block in blocks] == [text] for blocks, (*_, text) in results]
    assert np.mean(correct) >= 0.97


def test_vertical_japanese_paragraphs_stay_apart():
    correct = []
    for seed in range(100):
        random = Random(seed)
        (right, first), (left, second) = (generate_vertical_japanese(random, False) for _ in 'ab')
        shift = right[:, 0].min() - 28 * random.uniform(3.5, 6)
        blocks = link(np.r_[right, left + np.array([shift, 0, shift, 0])], first + second)
        correct.append([block.text for block in blocks] == [''.join(first), ''.join(second)])
    assert np.mean(correct) >= 0.95


def test_horizontal_japanese_characters_are_not_read_as_columns():
    text = JAPANESE[:48]
    corners = np.array([(22 * (index % 12), 30 * (index // 12)) for index in range(len(text))])
    assert [block.text for block in link(np.c_[corners, corners + 20], list(text))] == [text]
