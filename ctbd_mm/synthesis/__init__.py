"""Generated training data. Nothing here needs torch or a download."""
