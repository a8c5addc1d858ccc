"""A pretrained transformer, fine-tuned on the examples. It is too slow to serve, so it teaches a small network."""

import copy
from collections.abc import Sequence

import torch
from torch import nn
from transformers import AutoModel, AutoTokenizer

from training import batches
from training.examples import Example

MODEL = "sentence-transformers/paraphrase-multilingual-MiniLM-L12-v2"
EPOCHS, BATCH = 2, 64
ENCODER_RATE, HEAD_RATE = 1.5e-4, 3e-3
READING_BATCH = 128


class Teacher(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokenizer = AutoTokenizer.from_pretrained(MODEL)
        self.model = AutoModel.from_pretrained(
            MODEL, hidden_dropout_prob=0, attention_probs_dropout_prob=0, attn_implementation="eager"
        )
        self.model.embeddings.requires_grad_(False)
        self.head = nn.Linear(self.model.config.hidden_size, batches.OUTPUTS)
        nn.init.constant_(self.head.bias, batches.PRIOR)

    def fit(self, examples: Sequence[Example]) -> None:
        ids = self.tokenizer(_prompts(examples))["input_ids"]
        truth, mask = batches.truth(examples), batches.applicable(examples)
        lengths = [*map(len, ids)]
        plan = [batch for _ in range(EPOCHS) for batch in batches.by_length(range(len(ids)), lengths, BATCH)]
        parts = [(self.model.encoder, ENCODER_RATE), (self.head, HEAD_RATE)]
        optimizer = torch.optim.AdamW([{"params": part.parameters(), "lr": rate} for part, rate in parts], fused=True)
        schedule = batches.schedule(optimizer, len(plan))
        for batch in plan:
            optimizer.zero_grad()
            logits = self.head(self._encode(self.model, [ids[row] for row in batch]))
            batches.label_loss(logits, truth[batch], mask[batch]).backward()
            optimizer.step()
            schedule.step()

    @torch.no_grad()
    def judge(self, examples: Sequence[Example]) -> tuple[torch.Tensor, torch.Tensor]:
        """The log-odds of each output, and the vectors that they were read from."""
        vectors = self.vectors(_prompts(examples))
        return self.head(vectors), vectors

    @torch.no_grad()
    def vectors(self, texts: list[str]) -> torch.Tensor:
        ids = self.tokenizer(texts)["input_ids"]
        # Half precision is faster, but is too coarse to train in.
        model = copy.deepcopy(self.model).bfloat16()
        vectors = torch.empty(len(ids), self.head.in_features)
        for batch in batches.by_length(range(len(ids)), [*map(len, ids)], READING_BATCH):
            vectors[batch] = self._encode(model, [ids[row] for row in batch])
        return vectors

    def _encode(self, model: nn.Module, ids: list[list[int]]) -> torch.Tensor:
        padding = self.tokenizer.pad_token_id
        padded = nn.utils.rnn.pad_sequence([torch.tensor(one) for one in ids], True, padding)
        real = padded != padding
        with torch.autocast("cpu"):
            states = model(padded, attention_mask=real).last_hidden_state
        return (states.float() * real[..., None]).sum(1) / real.sum(1, keepdim=True)


def _prompts(examples: Sequence[Example]) -> list[str]:
    return [f"{example.speaker}: {example.text}" for example in examples]
