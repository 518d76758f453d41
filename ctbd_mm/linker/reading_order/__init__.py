"""Page order: XY-cut variants propose transitions between blocks, and a network selects."""

from ctbd_mm.linker.reading_order.decoding import order_pages

__all__ = ['order_pages']
