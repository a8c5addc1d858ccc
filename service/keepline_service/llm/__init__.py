"""Calls to models: the extractor and the embedder."""
