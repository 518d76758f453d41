"""WordPiece tokenization of line segments, as one token sequence per page."""

import re
import unicodedata
from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from ctbd_mm.geometry.packing import compute_chain_ids
from ctbd_mm.linker.model.ops import Tensor

# The vocabulary starts with these, and continues with ASCII word pieces.
SPECIAL_TOKENS = '[UNK]', '[CLS]', '[MASK]'
UNKNOWN_ID, START_ID, MASK_ID = range(3)
MAX_POSITIONS = 128
MAX_WORD_TOKENS = 6
BOUNDARY_CLASSES = 4  # whether a token is the first of its segment, and whether it is the last
_WORD = re.compile(r'[a-z0-9]+|[!-~]|[^\s!-~]+')


class Subwords(NamedTuple):
    """The T tokens of S segments. A page's segments are consecutive and sorted from the top."""

    ids: Tensor  # (T, 1)
    positions: Tensor  # (T, 1) within the page
    boundaries: Tensor  # (T, 1)
    segment_ids: Tensor  # (T,)
    sequence_ids: Tensor  # (1, T) page of each token
    first: Tensor  # (S,) first token of each segment
    last: Tensor  # (S,)


class Tokenizer:
    """BERT's uncased WordPiece, on ASCII. Each run of other characters is one unknown token.

    Args:
        vocabulary: The pieces in id order, as space-separated ASCII bytes.
    """

    def __init__(self, vocabulary: bytes) -> None:
        self.ids = {piece: index for index, piece in enumerate(vocabulary.decode().split())}
        self.encode_text = lru_cache(maxsize=1 << 14)(self._encode_text)

    def _encode_text(self, text: str) -> list[int]:
        decomposed = unicodedata.normalize('NFKD', text.casefold())
        plain = ''.join(c for c in decomposed if not unicodedata.combining(c))
        return [token for word in _WORD.findall(plain) for token in self._encode_word(word)]

    def _encode_word(self, word: str) -> list[int]:
        tokens, start = [], 0
        while start < len(word):
            prefix = '##' * (start > 0)
            stops = range(min(len(word), start + 20), start, -1)
            stop = next((i for i in stops if prefix + word[start:i] in self.ids), None)
            if stop is None:
                return [UNKNOWN_ID]
            tokens.append(self.ids[prefix + word[start:stop]])
            start = stop
        return tokens if len(tokens) <= MAX_WORD_TOKENS else tokens[:3] + tokens[-3:]

    def encode_segments(
        self, texts: Sequence[str], page: np.ndarray, order: np.ndarray
    ) -> Subwords:
        """Tokenize segments.

        Args:
            texts: The text of each of S segments.
            page: (S,) sorted page index of each.
            order: (S,) segment indices in sequence order, still grouped by page.
        """
        opens_page = np.diff(page, prepend=-1) > 0
        encoded = [
            [START_ID] * is_first + (self.encode_text(texts[segment]) or [UNKNOWN_ID])
            for segment, is_first in zip(order.tolist(), opens_page.tolist(), strict=True)
        ]
        ids, lengths = np.concatenate(encoded), np.array([len(tokens) for tokens in encoded])
        stops = lengths.cumsum()
        ranks = compute_chain_ids(stops - lengths, len(ids))
        first, last = np.empty((2, len(order)), np.int64)
        first[order], last[order] = stops - lengths + opens_page, stops - 1
        boundaries = np.zeros(len(ids), np.int64)
        boundaries[first] += 1
        boundaries[last] += 2
        sequence_ids = page[ranks]
        positions = np.arange(len(ids)) - sequence_ids.searchsorted(sequence_ids)
        columns = (x[:, None] for x in (ids, positions.clip(max=MAX_POSITIONS - 1), boundaries))
        return Subwords(*columns, order[ranks], sequence_ids[None], first, last)  # type: ignore[call-arg]
