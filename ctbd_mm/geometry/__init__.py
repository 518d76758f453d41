"""Polygons, centerlines, hulls and image resizing, in NumPy."""
