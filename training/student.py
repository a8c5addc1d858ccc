"""The small network that is shipped. `facts/classifier/network.py` runs the same sums in NumPy."""

from collections.abc import Sequence

import numpy as np
import torch
from torch import nn
from torch.nn import functional

from keepline_service.facts.classifier.words import NOTHING, RESERVED, UNKNOWN, Vocabulary, split
from training import batches
from training.examples import Example
from training.lessons import Lessons
from training.lexicon import count_entries

WORD_SIZE, PHRASE_SIZE = 64, 96
# So many principal components of the teacher's word vectors are kept.
COMPONENTS = 192
# A word or hint that is seen this often gets a vector of its own, on top of the teacher's.
OWN_VECTOR_AFTER = 3
EPOCHS, BATCH, RATE, WEIGHT_DECAY = 6, 128, 5e-3, 0.05
# In each epoch an example is seen this often, and a variation once.
EXAMPLE_REPEATS = 2
# Corrections are few, and have to outweigh what the teacher thinks of sentences like them.
CORRECTION_REPEATS = 6
# For an example, the weight of its labels against the teacher's opinion.
LABEL_WEIGHT = 0.5
# The weight of matching the teacher's sentence vector, which says far more about a sentence than its labels do.
VECTOR_WEIGHT = 4.0
WORD_DROPOUT = 0.05


class Student(nn.Module):
    def __init__(self, lessons: Lessons, examples: Sequence[Example]) -> None:
        super().__init__()
        own = RESERVED + [entry for entry, count in count_entries(examples).items() if count >= OWN_VECTOR_AFTER]
        self.entries = list(dict.fromkeys(own + lessons.words))
        self.vocabulary = Vocabulary(self.entries)
        known = dict(zip(lessons.words, _components(lessons.word_vectors), strict=True))
        self.pretrained = torch.stack([known.get(entry, torch.zeros(COMPONENTS)) for entry in self.entries])
        self.project = nn.Linear(COMPONENTS, WORD_SIZE, bias=False)
        self.own = nn.Embedding.from_pretrained(0.1 * torch.randn(len(own), WORD_SIZE), False, NOTHING)
        self.own.weight.data[NOTHING] = 0
        self.first = nn.Linear(3 * WORD_SIZE, PHRASE_SIZE)
        self.second = nn.Linear(3 * PHRASE_SIZE, PHRASE_SIZE)
        self.whole = nn.Linear(PHRASE_SIZE, PHRASE_SIZE, bias=False)
        self.output = nn.Linear(PHRASE_SIZE, batches.OUTPUTS)
        nn.init.constant_(self.output.bias, batches.PRIOR)
        self.imitate = nn.Linear(PHRASE_SIZE, lessons.sentence_vectors.shape[1])

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        """From the rows of each sentence's words and hints, to a vector for each sentence."""
        real = rows[..., :1] != NOTHING
        distinct, places = rows.unique(return_inverse=True)
        words = functional.embedding(places, self._vectors(distinct)).sum(2)
        with torch.autocast("cpu"):
            phrases = self.first(_windows(words.bfloat16())).relu() * real
            whole = self.whole(phrases.max(1, keepdim=True).values)
            in_context = (self.second(_windows(phrases)) + whole).relu() * real
        return (phrases + in_context).sum(1).float() / real.sum(1).sqrt()

    def fit(
        self, lessons: Lessons, examples: Sequence[Example], variations: int, corrections: Sequence[Example]
    ) -> None:
        """The teacher has not seen the corrections, so they are learnt from their labels alone."""
        sentences = lessons.sentences[: len(examples) + variations]
        rows = [self.rows(one) for one in (*sentences, *corrections)]
        mask = batches.applicable([*sentences, *corrections])
        wanted = torch.cat([lessons.logits[: len(sentences)].sigmoid(), batches.truth(corrections)])
        wanted[: len(examples)] = wanted[: len(examples)].lerp(batches.truth(examples), LABEL_WEIGHT)
        targets = lessons.sentence_vectors - lessons.sentence_vectors[: len(sentences)].mean(0)
        targets /= targets[: len(sentences)].std()

        epoch = [*range(len(examples))] * EXAMPLE_REPEATS + [*range(len(examples), len(sentences))]
        epoch += [*range(len(sentences), len(rows))] * CORRECTION_REPEATS
        plan = [batch for _ in range(EPOCHS) for batch in batches.by_length(epoch, [*map(len, rows)], BATCH)]
        optimizer = torch.optim.AdamW(self.parameters(), RATE, weight_decay=WEIGHT_DECAY, fused=True)
        schedule = batches.schedule(optimizer, len(plan))
        for batch in plan:
            vectors = self(_drop_words(nn.utils.rnn.pad_sequence([rows[at] for at in batch], True, NOTHING)))
            loss = batches.label_loss(self.output(vectors), wanted[batch], mask[batch])
            judged = torch.tensor(batch) < len(sentences)
            errors = self.imitate(vectors[judged]) - targets[torch.tensor(batch)[judged]]
            loss += VECTOR_WEIGHT * errors.square().mean(1).sum() / len(batch)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()
            schedule.step()

    def rows(self, example: Example) -> torch.Tensor:
        return torch.tensor(self.vocabulary.rows(split(example.text, agent=example.agent))).view(2, -1).T

    @torch.no_grad()
    def export(self) -> dict[str, np.ndarray]:
        """All but the output layer. A word's vector is stored as bytes and a scale."""
        vectors = self._vectors(torch.arange(len(self.entries)))
        scales = vectors.abs().amax(1, keepdim=True).clamp(min=1e-9) / 127
        tensors = {
            "vectors": (vectors / scales).round().to(torch.int8),
            "vector_scales": scales,
            "first": self.first.weight.T.reshape(3, WORD_SIZE, PHRASE_SIZE),
            "first_bias": self.first.bias,
            "second": self.second.weight.T.reshape(3, PHRASE_SIZE, PHRASE_SIZE),
            "second_bias": self.second.bias,
            "whole": self.whole.weight.T,
        }
        arrays = {name: tensor.detach().contiguous().numpy() for name, tensor in tensors.items()}
        return arrays | {"vocabulary": np.frombuffer("\n".join(self.entries).encode(), np.uint8)}

    def _vectors(self, rows: torch.Tensor) -> torch.Tensor:
        return self.project(self.pretrained[rows]) + self.own(rows.where(rows < self.own.num_embeddings, NOTHING))


def _components(vectors: torch.Tensor) -> torch.Tensor:
    """Halfway to whitened, so that the finer shades of meaning are not drowned by the broadest."""
    centred = functional.normalize(vectors) - functional.normalize(vectors).mean(0)
    variances, directions = torch.linalg.eigh(centred.T @ centred)
    components = centred @ directions[:, -COMPONENTS:] / variances[-COMPONENTS:] ** 0.25
    return 0.5 * components / components.std()


def _windows(rows: torch.Tensor) -> torch.Tensor:
    padded = functional.pad(rows, (0, 0, 1, 1))
    return torch.cat([padded[:, :-2], rows, padded[:, 2:]], 2)


def _drop_words(rows: torch.Tensor) -> torch.Tensor:
    """Hides some words and hints, as if they were unknown. The speaker is never hidden."""
    hidden = (torch.rand(rows.shape) < WORD_DROPOUT) & (rows != NOTHING)
    hidden[:, 0] = False
    return torch.where(hidden, torch.tensor([UNKNOWN, NOTHING]), rows)
