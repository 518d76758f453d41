"""Trainable parts of layout analysis."""
