"""Text detection and recognition: from an image to units, without torch."""
