"""The module of the stored exports. If its lines move, run `record` again."""

import torch
import torch.nn.functional as F
from torch import nn

CHANGES = {
    "activation": {"activation": F.relu},
    "epsilon": {"eps": 0.1},
    "axis": {"axis": 1},
    "branch": {"halves": True},
}


class Block(nn.Module):
    def __init__(self, activation=F.gelu, eps=1e-5, axis=-1, halves=False):
        super().__init__()
        self.fc, self.out, self.norm = nn.Linear(4, 4), nn.Linear(4, 4), nn.LayerNorm(4, eps)
        self.activation, self.axis, self.halves = activation, axis, halves

    def forward(self, x):
        y = self.activation(self.fc(x))
        weights = (y @ x.transpose(1, 2)).softmax(self.axis)
        y = self.out(weights @ y)
        if self.halves:
            y = y * 0.5
        y += x
        return self.norm(y)


class Net(nn.Module):
    def __init__(self, **change):
        super().__init__()
        torch.manual_seed(0)
        self.block, self.head, self.relu = Block(**change), nn.Linear(4, 4), nn.ReLU(inplace=True)

    def forward(self, x):
        hidden = self.block(x)
        return {"logits": self.relu(self.head(self.relu(self.head(hidden)))), "hidden": hidden}
