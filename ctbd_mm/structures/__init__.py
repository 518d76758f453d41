"""Pages, units, blocks and tables, and the decoder that turns link scores into blocks."""
