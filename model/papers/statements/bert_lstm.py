"""A pretrained encoder under an LSTM, whose last state joins the encoder's pooled output."""

from __future__ import annotations

import torch
from torch import Tensor, nn

from .embeddings import Encoder, is_present
from .fitting import LOGITS, fit_network
from .task import Fitted, Task

WIDTH = 128


class BertLstm(nn.Module):
    def __init__(self, task: Task) -> None:
        super().__init__()
        self.encoder = Encoder(task)
        self.narrow = nn.Linear(self.encoder.width, WIDTH)
        self.lstm = nn.LSTM(WIDTH, WIDTH, batch_first=True)
        self.widen = nn.Linear(WIDTH, self.encoder.width)
        self.head = nn.Sequential(
            nn.Dropout(0.5),
            nn.Linear(2 * self.encoder.width, WIDTH),
            nn.ReLU(),
            nn.Linear(WIDTH, LOGITS),
        )

    def forward(self, tokens: Tensor) -> Tensor:
        sequence, pooled = self.encoder(tokens)
        with torch.autocast("cpu", enabled=False):
            states, _ = self.lstm(self.narrow(sequence.float()))
        present = is_present(tokens)
        is_last = present - torch.cat([present[:, 1:], present[:, :1] * 0], 1)
        logits: Tensor = self.head(torch.cat([pooled, self.widen((states * is_last).sum(1))], 1))
        return logits


def fit(task: Task) -> Fitted:
    return fit_network(BertLstm(task), task, epochs=1, rate=4e-4)
