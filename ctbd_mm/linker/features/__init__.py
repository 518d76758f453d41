"""Node, edge, text and appearance features, and candidate edges."""
