"""PDF pages as a viewer shows them: the visible text layer, merged with OCR of other text.

Coordinates are points from the top left of the displayed page, after cropping and rotation.
"""

from ctbd_mm.io.readers.pdf.document import (
    OCR_MODES,
    OcrMode,
    Recognizer,
    is_pdf,
    render_page,
    starts_as_pdf,
    stream_pdf_pages,
)

__all__ = [
    'OCR_MODES',
    'OcrMode',
    'Recognizer',
    'is_pdf',
    'render_page',
    'starts_as_pdf',
    'stream_pdf_pages',
]
