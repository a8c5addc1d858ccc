"""All that the student learns from the teacher. This is the slow part of training, so it is kept between runs."""

import hashlib
import pickle
import random
from pathlib import Path
from typing import NamedTuple

import torch

from training import lexicon
from training.examples import FOLDER, Example
from training.teacher import Teacher
from training.variations import Variations

VARIATIONS = 80_000
CACHE = FOLDER.parent / ".cache" / "classifier"
# A change to any of these calls for new lessons.
_SOURCES = ["batches.py", "lessons.py", "lexicon.py", "teacher.py", "variations.py"]


class Lessons(NamedTuple):
    # The training examples, then their variations, then the validation examples, which are there only to be marked.
    sentences: list[Example]
    logits: torch.Tensor
    sentence_vectors: torch.Tensor
    words: list[str]
    word_vectors: torch.Tensor


def prepare(training: list[Example], validation: list[Example], seed: int) -> Lessons:
    examples = [(one.speaker, sorted(one.labels), one.text) for one in training + validation]
    sources = [Path(__file__).with_name(name).read_bytes() for name in _SOURCES]
    file = CACHE / hashlib.sha256(repr((examples, sources, seed)).encode()).hexdigest()
    if file.exists():
        return pickle.loads(file.read_bytes())
    lessons = _teach(training, validation, seed)
    CACHE.mkdir(parents=True, exist_ok=True)
    file.write_bytes(pickle.dumps(lessons))
    return lessons


def _teach(training: list[Example], validation: list[Example], seed: int) -> Lessons:
    random.seed(seed)
    torch.manual_seed(seed)
    teacher = Teacher()
    # Before fine-tuning, which would leave only what the labels need of a word's meaning.
    word_vectors = lexicon.word_vectors(teacher, training)
    variations = Variations(training, lexicon.neighbours(word_vectors, training)).make(VARIATIONS)
    print(f"Fine-tuning the teacher on {len(training):,} sentences", flush=True)
    teacher.fit(training)
    print(f"The teacher is judging them, and {len(variations):,} variations", flush=True)
    sentences = training + variations + validation
    logits, vectors = teacher.judge(sentences)
    return Lessons(sentences, logits, vectors, [*word_vectors], torch.stack([*word_vectors.values()]))
