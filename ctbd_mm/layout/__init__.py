"""Document structure: block roles, heading levels, tables and continued paragraphs."""

from ctbd_mm.layout.analysis import analyze_pages

__all__ = ['analyze_pages']
