"""Readers of other tools' files. Each gives Chat Completions messages."""
