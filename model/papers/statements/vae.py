"""A variational autoencoder over FastText vectors, which gives a text of any length one short code."""

from __future__ import annotations

import torch
from gensim.models import FastText
from torch import Tensor, nn

from sqlguard_train.descent import new_optimiser, take_step

from .embeddings import TokenVectors, is_present, learn_vectors
from .fitting import schedule
from .task import Task, padded

VECTOR, WIDTH, LATENT = 50, 192, 64
# The decoder rebuilds this many of the first tokens.
DECODED = 48
BETA = 1e-3


class Vae(nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.words = nn.functional.normalize(learn_vectors(FastText, task, VECTOR, bucket=20_000))
        self.words[0] = 0
        self.vectors = TokenVectors(task, self.words).requires_grad_(False)
        # FastText has no vectors for a shape's other channels, so they get short random ones.
        self.vectors.table[len(self.words) :].normal_(std=0.05)
        self.convolution = nn.Conv1d(VECTOR, WIDTH, 3, padding=1)
        self.moments = nn.Linear(2 * WIDTH, 2 * LATENT)
        self.decoder = nn.Sequential(
            nn.Linear(LATENT, WIDTH),
            nn.ReLU(),
            nn.Linear(WIDTH, DECODED * VECTOR),
            nn.Unflatten(1, (DECODED, VECTOR)),
        )

    def encode(self, tokens: Tensor) -> Tensor:
        """The mean, and then the logarithm of the variance."""
        present = is_present(tokens).transpose(1, 2)
        features = self.convolution(self.vectors(tokens).transpose(1, 2)).relu() * present
        moments: Tensor = self.moments(
            torch.cat([features.amax(2), features.sum(2) / present.sum(2)], 1)
        )
        return moments

    def forward(self, tokens: Tensor) -> Tensor:
        return self.encode(tokens)[:, :LATENT]

    def loss(self, tokens: Tensor) -> Tensor:
        mean, spread = self.encode(tokens).chunk(2, 1)
        rebuilt = self.decoder(mean + torch.randn_like(mean) * (spread / 2).exp())
        wanted = nn.functional.pad(self.vectors(tokens), (0, 0, 0, DECODED - tokens.shape[1]))
        divergence = (mean**2 + spread.exp() - 1 - spread).sum(1).mean() / 2
        total: Tensor = (rebuilt - wanted).square().sum(2).mean() + BETA * divergence
        return total

    def words_of(self, codes: Tensor) -> list[list[int]]:
        """The nearest word at each decoded place."""
        with torch.no_grad():
            nearest = torch.cdist(self.decoder(codes), self.words).argmin(2)
        return [[word for word in row if word] for row in nearest.tolist()]


def trained_vae(task: Task) -> Vae:
    vae = Vae(task)
    optimiser, steps = new_optimiser(vae), schedule(task, epochs=2)
    for number, batch in enumerate(steps):
        take_step(
            optimiser,
            vae.loss(padded([task.sequences[at] for at in batch])),
            number / len(steps),
            3e-3,
        )
    return vae
