"""One residual convolution over a long row of tokens.

Its gradient is written out, because autograd's copies of shifted rows cost as much as the products.
"""

from __future__ import annotations

from typing import Any

import torch
from torch import Tensor


class Layer(torch.autograd.Function):
    """relu(state + convolution(state)), and zero at padding."""

    @staticmethod
    def forward(
        context: Any, state: Tensor, weight: Tensor, bias: Tensor, padding: Tensor, step: int
    ) -> Tensor:
        """`weight` has the taps before, here and after side by side; `padding` lists rows."""
        width = state.shape[1]
        before, here, after = (tap.to(state.dtype) for tap in weight.split(width, dim=1))
        total = (state + bias.to(state.dtype)).addmm_(state, here.T)
        total[step:].addmm_(state[:-step], before.T)
        total[:-step].addmm_(state[step:], after.T)
        total.relu_().index_fill_(0, padding, 0)
        context.save_for_backward(state, total, before, here, after)
        context.step = step
        return total

    @staticmethod
    def backward(context: Any, *gradients: Tensor) -> tuple[Tensor, Tensor, Tensor, None, None]:
        state, total, before, here, after = context.saved_tensors
        step = context.step
        change = torch.ops.aten.threshold_backward(gradients[0], total, 0)
        by_state = torch.addmm(change, change, here)
        by_state[:-step].addmm_(change[step:], before)
        by_state[step:].addmm_(change[:-step], after)
        taps = [change[step:].T @ state[:-step], change.T @ state, change[:-step].T @ state[step:]]
        return by_state, torch.cat(taps, dim=1).float(), change.sum(0).float(), None, None
