"""The words that the student can know, and what the teacher makes of each."""

import re
from collections import Counter
from collections.abc import Sequence

import torch
from torch.nn.functional import normalize
from transformers import AutoTokenizer

from keepline_service.facts.classifier.words import hints, split
from training.examples import Example
from training.teacher import Teacher

# The teacher spells most English words in pieces, so the list of whole words comes from another model's tokenizer.
ENGLISH_WORDS = "sentence-transformers/all-MiniLM-L6-v2"
NEIGHBOURS = 20

_WORD = re.compile(r"[a-z]+|[\u4e00-\u9fff]{1,2}")
_SWAPPABLE = [re.compile(r"[a-z]{3,}"), re.compile(r"[\u4e00-\u9fff]{2}")]


def count_entries(examples: Sequence[Example]) -> Counter[str]:
    sentences = (split(one.text, agent=one.agent) for one in examples)
    return Counter(entry for words in sentences for entry in (*words, *hints(words)))


def word_vectors(teacher: Teacher, examples: Sequence[Example]) -> dict[str, torch.Tensor]:
    """For common English and Chinese words, and for those of the examples."""
    english = {word for word in AutoTokenizer.from_pretrained(ENGLISH_WORDS).get_vocab() if word.isascii()}
    chinese = {word for piece in teacher.tokenizer.get_vocab() if not (word := piece.lstrip("▁")).isascii()}
    used = {word for one in examples for word in split(one.text, agent=one.agent)}
    words = sorted(filter(_WORD.fullmatch, english | chinese | used))
    return dict(zip(words, teacher.vectors(words), strict=True))


def neighbours(vectors: dict[str, torch.Tensor], examples: Sequence[Example]) -> dict[str, list[str]]:
    """For each word of the examples, the nearest in meaning in its own language."""
    used, found = count_entries(examples), {}
    for language in _SWAPPABLE:
        words = [*filter(language.fullmatch, vectors)]
        matrix = torch.stack([vectors[word] for word in words])
        matrix = normalize(matrix - matrix.mean(0)).bfloat16()
        rows = [row for row, word in enumerate(words) if word in used]
        nearest = (matrix[rows] @ matrix.T).topk(NEIGHBOURS + 1).indices.tolist()
        found |= {words[row]: [words[at] for at in near if at != row] for row, near in zip(rows, nearest, strict=True)}
    return found
