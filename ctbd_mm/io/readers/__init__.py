"""Readers that turn PDFs and OCR results, on disk or in memory, into pages of units."""

from ctbd_mm.io.readers.dispatch import RESULT_SUFFIXES, pages_from_result, read_pages, stream_pages

__all__ = ['RESULT_SUFFIXES', 'pages_from_result', 'read_pages', 'stream_pages']
