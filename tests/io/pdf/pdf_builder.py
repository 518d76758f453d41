"""PDFs written from content streams, on pages of 300 x 200 points with y upward."""

import zlib

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from ctbd_mm.geometry.polygons import parse_polygons
from ctbd_mm.io.readers.pdf import stream_pdf_pages
from ctbd_mm.structures.page import Page

FONT = '<</Type/Font/Subtype/Type1/BaseFont/{}/Encoding/WinAnsiEncoding{}>>'
FIRST_EXTRA_OBJECT = 3


def show_text(text, x=20, y=150, state=''):
    """`text` in 12-point Helvetica, after the operators in `state`."""
    return f'q BT /F 12 Tf {state} {x} {y} Td ({text}) Tj ET Q '


def make_stream(content, entries=''):
    content = content.encode('cp1252') if isinstance(content, str) else content
    return b'<<%b/Length %d>>stream\n%b\nendstream' % (entries.encode(), len(content), content)


def make_form(content, entries='/BBox[0 0 300 200]'):
    return make_stream(content, f'/Type/XObject/Subtype/Form{entries}')


def make_image(image):
    entries = f'/Subtype/Image/Width {image.width}/Height {image.height}/BitsPerComponent 8'
    return make_stream(
        zlib.compress(image.tobytes()), f'{entries}/ColorSpace/DeviceGray/Filter/FlateDecode'
    )


def draw_lines(*lines, size=(900, 600), position=(60, 120)):
    """A gray image. Over a whole page, the first baseline is where `show_text` puts its own."""
    image = Image.new('L', size, 255)
    for row, line in enumerate(lines):
        origin = position[0], position[1] + 30 + 45 * row
        ImageDraw.Draw(image).text(origin, line, 0, ImageFont.load_default(36), anchor='ls')
    return image


def build_pdf(*contents, extras=(), page='', catalog='', font='', resources='', inherit=False):
    """A page for each content. `extras` are objects 3, 4, ..., also named /X3, /X4, ...

    `page`, `catalog`, `font` and `resources` are more entries for those dictionaries.
    """
    numbers = range(FIRST_EXTRA_OBJECT, FIRST_EXTRA_OBJECT + len(extras))
    names = ''.join(f'/X{number} {number} 0 R' for number in numbers)
    fonts = {'F': ('Helvetica', font), 'B': ('Helvetica-Bold', ''), 'I': ('Times-Italic', '')}
    font_entries = ''.join(f'/{name}{FONT.format(*entry)}' for name, entry in fonts.items())
    resources = f'/Resources<</Font<<{font_entries}>>/XObject<<{names}>>{resources}>>'
    page_numbers = range(numbers.stop, numbers.stop + 2 * len(contents), 2)
    kids = ' '.join(f'{number} 0 R' for number in page_numbers)
    objects = [
        f'<</Type/Catalog/Pages 2 0 R{catalog}>>',
        f'<</Type/Pages/Kids[{kids}]/Count {len(contents)}/MediaBox[0 0 300 200]{resources}>>',
        *extras,
    ]
    own_resources = '' if inherit else resources
    for number, content in zip(page_numbers, contents, strict=True):
        entries = f'/Type/Page/Parent 2 0 R/Contents {number + 1} 0 R{own_resources}{page}'
        objects += ['null' if content is None else f'<<{entries}>>', make_stream(content or '')]
    data, offsets = bytearray(b'%PDF-1.7\n'), b''
    for number, body in enumerate(objects, 1):
        offsets += b'%010d 00000 n \n' % len(data)
        data += b'%d 0 obj\n%b\nendobj\n' % (
            number,
            body.encode() if isinstance(body, str) else body,
        )
    count = len(objects) + 1
    trailer = b'trailer<</Size %d/Root 1 0 R>>\nstartxref\n%d\n%%%%EOF' % (count, len(data))
    return bytes(data + b'xref\n0 %d\n0000000000 65535 f \n' % count + offsets + trailer)


class RecognizerStub:
    """Returns `units`, each a text and a box in fractions of the image, and keeps the images."""

    def __init__(self, *units, scores=None, errors=()):
        self.units, self.scores, self.errors, self.images = units, scores, errors, []

    def __call__(self, image, lines_only=False):
        self.images.append(image)
        scale = np.tile(image.shape[1::-1], 2)
        polygons = parse_polygons([np.multiply(box, scale) for _, box in self.units])
        return Page(polygons, [text for text, _ in self.units], self.scores, errors=self.errors)


def read_page(*contents, recognizer=None, ocr=None, **options):
    """The only page of `build_pdf`. Without a `recognizer`, only its text layer is read."""
    mode = ocr or ('auto' if recognizer else 'never')
    (page,) = stream_pdf_pages(build_pdf(*contents, **options), None, recognizer, mode)
    return page


def read_text(*contents, **options):
    return ' '.join(read_page(*contents, **options).texts)
