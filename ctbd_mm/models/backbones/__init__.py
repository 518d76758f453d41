"""Backbones of our own."""
