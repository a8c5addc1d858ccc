"""Pure: text analysis and ranking for recall and search."""
