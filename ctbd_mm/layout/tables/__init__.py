"""Tables: segments -> graph network -> regions -> grid -> cells. See docs/tables.md."""

from ctbd_mm.layout.tables.network import load_table_weights
from ctbd_mm.layout.tables.recognition import recognize_tables
from ctbd_mm.layout.tables.ruling_detection import detect_rulings

__all__ = ['detect_rulings', 'load_table_weights', 'recognize_tables']
