"""What the rules know of English and Chinese: tables of words and patterns, with no logic.

Cues are RE2 patterns over lower-case text at ASCII width, and a quoted comment is one thing that the pattern
under it matches. `facts.statements` says which cues count only beside which others.
"""
