"""Token vectors from gensim, and from a pretrained encoder."""

from __future__ import annotations

from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from transformers import AutoModel, AutoTokenizer

from .task import Task

# Two cores can tune no more of the encoder than this.
ENCODER_LAYERS = 2


def is_present(tokens: Tensor) -> Tensor:
    return (tokens[:, :, :1] != 0).float()


def sentences(task: Task) -> list[list[str]]:
    return [[task.spellings[0][word] for word in sequence[:, 0]] for sequence in task.sequences]


def learn_vectors(algorithm: Any, task: Task, size: int, **options: int) -> Tensor:
    """A vector for each word, by gensim's Word2Vec or FastText."""
    model = algorithm(
        sentences(task), vector_size=size, min_count=1, workers=1, epochs=task.scaled(3), **options
    )
    vectors = [model.wv[word] if word in model.wv else np.zeros(size) for word in task.spellings[0]]
    return torch.tensor(np.array(vectors), dtype=torch.float32)


class TokenVectors(nn.Module):
    """A word's given vector, plus a learned one for each other channel, which starts at zero."""

    def __init__(self, task: Task, word_vectors: Tensor) -> None:
        super().__init__()
        self.offsets = task.offsets
        table = nn.functional.pad(word_vectors, (0, 0, 0, len(task.vocabulary) - len(word_vectors)))
        self.table = nn.Parameter(table)

    def forward(self, tokens: Tensor) -> Tensor:
        return nn.functional.embedding(tokens + self.offsets, self.table).sum(2) * is_present(
            tokens
        )


class Encoder(nn.Module):
    """The first layers of a BERT-family model. A token enters as the mean of its spelling's pieces."""

    def __init__(self, task: Task) -> None:
        super().__init__()
        model = AutoModel.from_pretrained(task.encoder, attn_implementation="eager")
        pieces = AutoTokenizer.from_pretrained(task.encoder)(
            task.spellings[0], add_special_tokens=False
        )
        table = model.embeddings.word_embeddings.weight.detach()
        self.tokens = TokenVectors(
            task, torch.stack([table[ids or [0]].mean(0) for ids in pieces.input_ids])
        )
        model.embeddings.word_embeddings = None
        self.width: int = model.config.hidden_size
        self.embeddings, self.pooler = model.embeddings, model.pooler
        self.layers = model.encoder.layer[:ENCODER_LAYERS]
        for module in self.modules():
            if isinstance(module, nn.Dropout):
                module.p = 0  # Drawing its masks would take longer than the layers do.

    def forward(self, tokens: Tensor) -> tuple[Tensor, Tensor]:
        """The sequence output and the pooled one."""
        present = is_present(tokens)
        state = self.embeddings(
            inputs_embeds=self.tokens(tokens), token_type_ids=present[:, :, 0].long() * 0
        )
        mask = (present[:, None, None, :, 0] - 1) * 1e4
        for layer in self.layers:
            state = layer(state, mask)
        return state, self.pooler(state)
