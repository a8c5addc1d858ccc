"""What the teacher and the student share: their outputs, their batches and their learning schedule."""

import random
from collections.abc import Sequence

import torch
from torch.nn.functional import binary_cross_entropy_with_logits

from training.examples import GROUPS, LABELS, Example

# The outputs are each speaker's labels, then each group, then "any label". The last two sorts are learnt from more
# examples than a label is, and steady it.
COLUMNS = [(speaker, label) for speaker, labels in LABELS.items() for label in labels]
OUTPUTS = len(COLUMNS) + len(GROUPS) + 1
# Most labels are rare, so training starts from these log-odds.
PRIOR = -3.0
WARM_UP = 0.1


def truth(examples: Sequence[Example]) -> torch.Tensor:
    rows = [
        [*(label in one.labels for _, label in COLUMNS), *(bool(g & one.labels) for g in GROUPS), bool(one.labels)]
        for one in examples
    ]
    return torch.tensor(rows).float()


def applicable(examples: Sequence[Example]) -> torch.Tensor:
    """1 for each output, except for the labels of the other speaker."""
    mask = torch.ones(len(examples), OUTPUTS)
    mask[:, : len(COLUMNS)] = torch.tensor([[speaker == one.speaker for speaker, _ in COLUMNS] for one in examples])
    return mask


def label_loss(logits: torch.Tensor, wanted: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
    return binary_cross_entropy_with_logits(logits.float(), wanted, mask, reduction="sum") / len(logits)


def by_length(rows: Sequence[int], lengths: Sequence[int], size: int) -> list[list[int]]:
    """Batches in random order, each of sentences about as long as one another, so that little is spent on padding."""
    ordered = sorted(rows, key=lambda row: lengths[row] + random.random())
    batches = [ordered[start : start + size] for start in range(0, len(ordered), size)]
    random.shuffle(batches)
    return batches


def schedule(optimizer: torch.optim.Optimizer, steps: int) -> torch.optim.lr_scheduler.LambdaLR:
    """The rate rises briefly, and then falls to nothing."""
    return torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / (WARM_UP * steps), (1 - step / steps) / (1 - WARM_UP))
    )
