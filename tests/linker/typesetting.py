import numpy as np

from ctbd_mm.geometry.polygons import parse_polygons

PROSE = (
    'The committee met on Monday to talk/about the repairs of the old stone bridge./'
    'It was agreed that the work should start/in May, when the river is low and the/days are long.'
)


def typeset(*blocks, pitch=27):
    """Set (x, y, text) blocks in 20 px type; a slash starts a new line."""
    boxes, texts = [], []
    for left, top, text in blocks:
        for row, line in enumerate(text.split('/')):
            x, y = left, top + pitch * row
            for word in line.split():
                boxes.append([x, y, x + 11 * len(word), y + 20])
                texts.append(word)
                x += 11 * len(word) + 7
    return np.array(boxes, float), texts


def typeset_fragments(text, space=7):
    """Set one line, in which a bar parts pieces that touch."""
    boxes, texts, x = [], [], 0
    for word in text.split():
        for piece in word.split('|'):
            boxes.append([x, 0, x + 14 * len(piece), 20])
            texts.append(piece)
            x += 14 * len(piece)
        x += space
    return np.array(boxes, float), texts


def rotate_boxes(boxes, quarters):
    """Turn a page clockwise."""
    return np.array(parse_polygons(boxes)) @ np.linalg.matrix_power([[0, 1], [-1, 0]], quarters)
