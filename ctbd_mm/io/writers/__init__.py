"""Writers that serialize pages as text, Markdown, JSON, hOCR, PAGE XML and LabelMe files."""
