"""Passes that normalize a page before it is linked."""
