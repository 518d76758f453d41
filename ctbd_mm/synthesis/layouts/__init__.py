"""Generated layouts without pixels: boxes, texts, blocks and page order for many kinds of page."""

from collections.abc import Callable
from dataclasses import replace
from random import Random

from ctbd_mm.structures.page import Page
from ctbd_mm.synthesis.layouts import (
    boards,
    comics,
    corpus_signs,
    documents,
    forms,
    glosses,
    lists,
    maps,
    prose,
    scripts,
    signs,
    tables,
)
from ctbd_mm.synthesis.layouts.builder import LayoutBuilder

# These are written in Latin letters, and occasionally turned into another alphabet.
_ALPHABETIC: dict[str, Callable[[LayoutBuilder], object]] = {
    'sign': signs.add_sign,
    'ring': signs.add_ring,
    'seal': signs.add_seal,
    'panels': signs.add_panels,
    'bubbles': signs.add_bubbles,
    'signpost': boards.add_signpost,
    'plates': boards.add_plates,
    'columns': prose.add_columns,
    'book': prose.add_book,
    'document': documents.add_document,
    'pictured_page': documents.add_illustrated_page,
    'stamped_page': documents.add_stamped_page,
    'spread': documents.add_spread,
    'slide': documents.add_slide,
    'newspaper': documents.add_newspaper,
    'comic': comics.add_comic,
    'drop_cap': glosses.add_drop_caps,
    'numbered_lines': glosses.add_numbered_lines,
    'form': forms.add_form,
    'ruled_form': forms.add_ruled_form,
    'table': forms.add_table_page,
    'rows': tables.add_tabular_page,
    'grid': tables.add_grid,
    'list': lists.add_plain_list,
    'flush_right': lists.add_right_aligned_list,
    'menu': lists.add_menu,
    'receipt': lists.add_receipt,
    'map': maps.add_map_tile,
}
KINDS: dict[str, Callable[[LayoutBuilder], object]] = {
    **_ALPHABETIC,
    'corpus_sign': corpus_signs.add_corpus_sign,
    'foreign_notice': scripts.add_foreign_notice,
    'both_directions': glosses.add_plain_text,
    'pieces': scripts.add_word_fragments,
    'east_asian': scripts.add_east_asian_blocks,
    'han_document': documents.add_han_document,
    'vertical_document': documents.add_vertical_document,
    'han_form': forms.add_han_form,
    'poster': boards.add_poster,
    'upright_menu': boards.add_vertical_menu,
    'manga': comics.add_manga,
    'ruby': glosses.add_ruby,
}
_ENGLISH_WEIGHTS = {'foreign_notice': 0, 'ruled_form': 15}  # against 22 for the other languages
_UNORDERED = 'map', 'book', 'corpus_sign'


def generate_layout(kind: str, seed: int, whole_lines: bool = False) -> Page:
    """Generate a labelled page. Its coordinates are in heights of the body text.

    Args:
        kind: A key of `KINDS`.
        seed: The same seed gives the same page.
        whole_lines: Whether the units are lines in place of words.
    """
    builder = LayoutBuilder(Random(seed), whole_lines and kind != 'both_directions')
    KINDS[kind](builder)
    page = replace(builder.build_page(), page_order=kind not in _UNORDERED)
    if kind == 'both_directions':
        return scripts.make_bidirectional(page, builder.random)
    if kind in _ALPHABETIC or kind == 'foreign_notice':
        return scripts.randomize_script(page, builder.random, _ENGLISH_WEIGHTS.get(kind, 78))
    return page
