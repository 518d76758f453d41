"""Draws demo/newsletter.pdf, two columns with a table, and demo/receipt.jpg, a simulated photo."""

from pathlib import Path

import cv2
import matplotlib
import numpy as np
from PIL import Image, ImageDraw, ImageFont
from reportlab import platypus
from reportlab.lib.styles import ParagraphStyle
from reportlab.pdfgen.canvas import Canvas

from ctbd_mm.io.images import save_image

TITLE = 'The Orchard Newsletter'
SECTIONS = {
    'A good harvest': [
        'The pickers came on four weekends in September and filled more crates than in any year '
        'since the orchard was planted. A mild spring helped, and so did the two hives that now '
        'stand by the north hedge.',
        'The young pear trees bore fruit for the first time. There was too little of it to sell, '
        'so it was served with the tea at our open day, which drew visitors from all over the '
        'valley and raised enough money for a new ladder.',
        'Most of the fruit went to the press, which ran for three days without a break. The rest '
        'is stored in the barn, where it will keep until February if the nights stay cold and the '
        'mice stay away. Members may collect their share on any Saturday morning, and are asked to '
        'bring their own boxes, as ours are all in use.',
    ],
    'Work for the winter': [
        'Pruning starts in January. No experience is needed, and we lend out saws and gloves.'
    ],
}
CAPTION = 'Table 1: The harvest by variety.'
HARVEST = [
    ['Variety', 'Trees', 'Crates', 'Picked'],
    ['Discovery', '12', '31', '5 Sep'],
    ['Russet', '8', '17', '19 Sep'],
    ['Bramley', '15', '54', '26 Sep'],
]
SHOP = 'CORNER GROCERY'
RECEIPT = [
    ('Rye bread', '3.20'),
    ('Butter 250 g', '2.85'),
    ('Green apples', '4.10'),
    ('Black tea', '2.40'),
    ('Honey', '6.75'),
    ('Total', '19.30'),
    ('Cash', '20.00'),
    ('Change', '0.70'),
]


def write_newsletter(path: Path) -> None:
    """Write a page whose third paragraph continues in the right column."""
    body = ParagraphStyle('body', fontName='Times-Roman', fontSize=11, leading=14, spaceAfter=8)
    heading = ParagraphStyle(
        'heading', fontName='Helvetica-Bold', fontSize=13, leading=16, spaceBefore=8, spaceAfter=4
    )
    table = platypus.Table(HARVEST, [80, 50, 50, 60], spaceAfter=6)
    table.setStyle(
        [
            ('FONT', (0, 0), (-1, -1), 'Helvetica', 9.5),
            ('FONT', (0, 0), (-1, 0), 'Helvetica-Bold', 9.5),
            ('ALIGN', (1, 0), (-1, -1), 'RIGHT'),
            ('LINEABOVE', (0, 0), (-1, 1), 0.6, 'black'),
            ('LINEBELOW', (0, -1), (-1, -1), 0.6, 'black'),
        ]
    )
    first, second = (
        [platypus.Paragraph(title, heading), *(platypus.Paragraph(text, body) for text in texts)]
        for title, texts in SECTIONS.items()
    )
    caption = platypus.Paragraph(CAPTION, ParagraphStyle('caption', body, fontName='Times-Italic'))

    def draw_title_and_footer(canvas: Canvas, _: object) -> None:
        canvas.setFont('Helvetica-Bold', 24)
        canvas.drawString(46, 278, TITLE)
        canvas.setFont('Helvetica', 8)
        canvas.drawCentredString(297, 24, 'Autumn issue, page 1')

    frames = [platypus.Frame(left, 45, 250, 218) for left in (40, 305)]
    template = platypus.PageTemplate(frames=frames, onPage=draw_title_and_footer)
    document = platypus.BaseDocTemplate(
        str(path), pagesize=(595, 335), pageTemplates=[template], invariant=True
    )
    document.build([*first, caption, table, *second])


def draw_receipt() -> np.ndarray:
    """Return an RGB image of a receipt on a table top, with perspective, shading and noise."""
    font_path = Path(matplotlib.get_data_path(), 'fonts', 'ttf', 'DejaVuSansMono.ttf')
    paper = Image.new('RGB', (560, 760), '#f4f1e8')
    draw, font = ImageDraw.Draw(paper), ImageFont.truetype(font_path, 28)
    draw.text((280, 70), SHOP, '#222', font.font_variant(size=44), 'mm', stroke_width=1)
    for row, (item, amount) in enumerate(RECEIPT):
        y = 170 + 52 * row + 24 * (row > 4)
        draw.text((44, y), item, '#333', font, 'lm')
        draw.text((516, y), amount, '#333', font, 'rm')
    draw.line((44, 416, 516, 416), '#555', 2)
    draw.text((280, 680), 'Thank you for your visit', '#333', font, 'mm')

    corners = np.array([[0, 0], [560, 0], [560, 760], [0, 760]], np.float32)
    projected = np.array([[130, 50], [640, 85], [625, 850], [60, 815]], np.float32)
    matrix = cv2.getPerspectiveTransform(corners, projected)
    photo = cv2.warpPerspective(np.asarray(paper), matrix, (720, 900), borderValue=(112, 78, 52))
    shading = np.linspace(1, 0.85, 900)[:, None, None] * np.linspace(0.9, 1, 720)[:, None]
    noise = np.random.default_rng(0).normal(0, 2, photo.shape)
    return (cv2.GaussianBlur(photo, (0, 0), 0.8) * shading + noise).clip(0, 255).astype(np.uint8)


if __name__ == '__main__':
    write_newsletter(Path(__file__).with_name('newsletter.pdf'))
    save_image(Path(__file__).with_name('receipt.jpg'), draw_receipt())
