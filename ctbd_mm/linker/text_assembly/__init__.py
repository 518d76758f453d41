"""A block's lines and text: spacing and dehyphenation."""
