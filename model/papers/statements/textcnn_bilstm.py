"""TF-IDF-weighted Word2Vec, a TextCNN with 2-max pooling, a BiLSTM with attention, and encoder features."""

from __future__ import annotations

import torch
from gensim.models import Word2Vec
from sklearn.feature_extraction.text import TfidfVectorizer
from torch import Tensor, nn

from .embeddings import Encoder, TokenVectors, is_present, learn_vectors, sentences
from .fitting import LOGITS, fit_network
from .task import Fitted, Task

WIDTH = 64
WINDOWS = (3, 4, 5)
KEPT = 2


class TextCnnBiLstm(nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        counter = TfidfVectorizer(analyzer=list).fit(sentences(task))
        idf = dict(zip(counter.get_feature_names_out(), counter.idf_, strict=True))
        rarity = torch.tensor([float(idf.get(word, 1)) for word in task.spellings[0]])
        vectors = nn.functional.normalize(learn_vectors(Word2Vec, task, WIDTH))
        self.vectors = TokenVectors(task, vectors * rarity[:, None])
        self.convolutions = nn.ModuleList(
            nn.Conv1d(WIDTH, WIDTH, size, padding=size - 1) for size in WINDOWS
        )
        self.lstm = nn.LSTM(WIDTH, WIDTH, batch_first=True, bidirectional=True)
        self.attention = nn.Sequential(nn.Linear(2 * WIDTH, WIDTH), nn.Tanh(), nn.Linear(WIDTH, 1))
        self.encoder = Encoder(task).requires_grad_(False)
        self.head = nn.Sequential(
            nn.Dropout(0.5), nn.Linear(2 * WIDTH + self.encoder.width, LOGITS)
        )

    def forward(self, tokens: Tensor) -> Tensor:
        present, words = is_present(tokens), tokens[:, :, 0]
        repeats = (words[:, :, None] == words[:, None, :]).float().sum(2, keepdim=True)
        # The table holds the inverse document frequency; this is the damped term frequency.
        vectors = (self.vectors(tokens) * (1 + repeats.log()) / 2).transpose(1, 2)
        pooled = []
        for size, convolution in zip(WINDOWS, self.convolutions, strict=True):
            features = convolution(vectors)[:, :, : 1 - size].relu().float() * present.transpose(
                1, 2
            )
            pooled.append(features.topk(KEPT).values)
        with torch.autocast("cpu", enabled=False):
            states, _ = self.lstm(torch.cat(pooled, 2).transpose(1, 2))
        summary = (self.attention(states).softmax(1) * states).sum(1)
        encoded = (self.encoder(tokens)[0] * present).sum(1) / present.sum(1)
        logits: Tensor = self.head(torch.cat([summary, encoded], 1))
        return logits


def fit(task: Task) -> Fitted:
    return fit_network(TextCnnBiLstm(task), task, epochs=2, rate=4e-3)
