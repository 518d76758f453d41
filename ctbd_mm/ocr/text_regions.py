"""The rectangles of a photo that may hold text, according to the word detector's pass."""

from collections.abc import Sequence

import cv2
import numpy as np

# Below the threshold of a line: a missed region loses text, and a spurious one only time. It falls
# with the square of the map's scale, since small text fades in a reduced image.
MAX_THRESHOLD, MIN_THRESHOLD = 0.2, 0.05
_CELL_SIZE, _MARGIN_CELLS = 8, 2  # in the pixels of the line map, and in cells


def find_text_regions(
    line_map: np.ndarray, word_polygons: np.ndarray, image_shape: Sequence[int]
) -> np.ndarray:
    """Return disjoint boxes around all words and all possible lines, with a margin.

    Args:
        line_map: (h, w) line probabilities that cover the whole image.
        word_polygons: (N, K, 2) in image pixels.
        image_shape: Height and width of the image.

    Returns:
        (R, 4) integer boxes [x0, y0, x1, y1] in image pixels.
    """
    size = np.array(image_shape[1::-1])
    cell_size = _CELL_SIZE * size / line_map.shape[::-1]
    threshold = np.clip(
        MAX_THRESHOLD * (len(line_map) / size[1]) ** 2, MIN_THRESHOLD, MAX_THRESHOLD
    )
    mask: np.ndarray = (line_map > threshold).view(np.uint8)
    for axis in 0, 1:
        mask = np.maximum.reduceat(mask, np.arange(0, mask.shape[axis], _CELL_SIZE), axis)
    for polygon in word_polygons:
        cv2.fillPoly(mask, [(polygon / cell_size).astype(np.int32)], 1)
    mask = cv2.dilate(mask, np.ones((2 * _MARGIN_CELLS + 1,) * 2))
    # Filling a component's bounding box can connect it to another.
    while True:
        components = cv2.connectedComponentsWithStats(mask)[2][1:]
        lefts, tops, widths, heights, areas = components.T
        if (areas == widths * heights).all():
            break
        for left, top, width, height, _ in components:
            mask[top : top + height, left : left + width] = 1
    corners = np.array([[lefts, tops], [lefts + widths, tops + heights]]).transpose(2, 0, 1)
    return np.minimum(corners * cell_size, size).astype(int).reshape(-1, 4)
