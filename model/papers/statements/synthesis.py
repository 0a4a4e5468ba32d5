"""Synthetic codes from a U-Net and a CWGAN-GP, their pseudo-labels, and measures of their quality."""

from __future__ import annotations

import numpy as np
import torch
from nltk import edit_distance
from nltk.translate.bleu_score import SmoothingFunction, corpus_bleu
from numpy.typing import NDArray
from sklearn import metrics
from sklearn.cluster import KMeans
from sklearn.decomposition import PCA
from torch import Tensor, nn

from .vae import LATENT, Vae

BATCH, FILTERS, NOISE = 128, 16, 32
CRITIC_STEPS, PENALTY = 2, 10


class UNet(nn.Module):
    def __init__(self) -> None:
        super().__init__()

        def block(inputs: int, outputs: int) -> nn.Module:
            return nn.Sequential(
                nn.Conv1d(inputs, outputs, 3, padding=1), nn.BatchNorm1d(outputs), nn.ReLU()
            )

        self.down = nn.ModuleList(
            [block(1, FILTERS), block(FILTERS, FILTERS), block(FILTERS, FILTERS)]
        )
        self.up = nn.ModuleList(
            nn.ConvTranspose1d(2 * FILTERS, FILTERS, 2, stride=2) for _ in self.down
        )
        self.bottom = nn.Sequential(block(FILTERS, FILTERS), nn.Dropout(0.03))
        self.out = nn.Conv1d(FILTERS, 1, 1)

    def forward(self, codes: Tensor) -> Tensor:
        state, skips = codes[:, None], []
        for block in self.down:
            state = nn.functional.max_pool1d(block(state), 2)
            skips.append(state)
        state = self.bottom(state)
        for layer in self.up:
            state = layer(torch.cat([state, skips.pop()], 1))
        rebuilt: Tensor = self.out(state)[:, 0]
        return rebuilt


def descend(optimiser: torch.optim.Optimizer, loss: Tensor) -> None:
    optimiser.zero_grad()
    torch.autograd.backward(loss)
    optimiser.step()


def by_unet(codes: Tensor, steps: int) -> Tensor:
    network = UNet()
    optimiser = torch.optim.Adam(network.parameters(), 5e-3)
    for _ in range(steps):
        batch = codes[torch.randint(len(codes), (BATCH,))]
        descend(optimiser, nn.functional.mse_loss(network(batch), batch))
    with torch.no_grad():
        return torch.cat([network.eval()(part) for part in codes.split(4096)])


def by_cwgan(codes: Tensor, labels: Tensor, steps: int) -> Tensor:
    def dense(inputs: int, outputs: int) -> nn.Module:
        return nn.Sequential(
            nn.Linear(inputs + 2, 128),
            nn.ReLU(),
            nn.Linear(128, 128),
            nn.ReLU(),
            nn.Linear(128, outputs),
        )

    generator, critic = dense(NOISE, LATENT), dense(LATENT, 1)
    classes = nn.functional.one_hot(labels, 2).float()
    for_generator, for_critic = (
        torch.optim.Adam(one.parameters(), 5e-4, (0.5, 0.9)) for one in (generator, critic)
    )

    def invent(wanted: Tensor) -> Tensor:
        invented: Tensor = generator(torch.cat([torch.randn(len(wanted), NOISE), wanted], 1))
        return invented

    for step in range(steps * CRITIC_STEPS):
        chosen = torch.randint(len(codes), (BATCH,))
        real, wanted = codes[chosen], classes[chosen]
        fake = invent(wanted).detach()
        between = real.lerp(fake, torch.rand(BATCH, 1)).requires_grad_()
        on_real, on_fake, on_between = (
            critic(torch.cat([one, wanted], 1)) for one in (real, fake, between)
        )
        (slope,) = torch.autograd.grad(on_between.sum(), between, create_graph=True)
        descend(
            for_critic,
            (on_fake - on_real).mean() + PENALTY * (slope.norm(dim=1) - 1).square().mean(),
        )
        if step % CRITIC_STEPS:
            descend(for_generator, -critic(torch.cat([invent(wanted), wanted], 1)).mean())
    return invent(classes).detach()


def pseudo_labels(codes: Tensor) -> NDArray[np.int64]:
    """Of two clusters in the first two components, the more spread out is taken for the injections."""
    plane = PCA(2, random_state=1).fit_transform(codes.numpy())
    clusters = KMeans(2, random_state=1).fit_predict(plane)
    wider = np.argmax([plane[clusters == cluster].var(0).sum() for cluster in (0, 1)])
    labels: NDArray[np.int64] = (clusters == wider).astype(np.int64)
    return labels


def quality(vae: Vae, real: Tensor, synthetic: Tensor) -> str:
    """Each synthetic code is set against the real one that it came from or shares a label with."""
    wanted, given = vae.words_of(real[:200]), vae.words_of(synthetic[:200])
    measures = {
        "MSE": metrics.mean_squared_error(real, synthetic),
        "R²": metrics.r2_score(real, synthetic, multioutput="variance_weighted"),
        "explained variance": metrics.explained_variance_score(
            real, synthetic, multioutput="variance_weighted"
        ),
        "cosine": nn.functional.cosine_similarity(real, synthetic).mean(),
        "BLEU": corpus_bleu(
            [[one] for one in wanted], given, smoothing_function=SmoothingFunction().method1
        ),
        "Levenshtein": np.mean(list(map(edit_distance, wanted, given))),
        "mean difference": (real.mean(0) - synthetic.mean(0)).abs().mean(),
        "variance difference": (real.var(0) - synthetic.var(0)).abs().mean(),
    }
    return ", ".join(f"{name} {float(value):.3f}" for name, value in measures.items())
