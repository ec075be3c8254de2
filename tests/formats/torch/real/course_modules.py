"""The modules of the lesson "From PyTorch to a graph", which prints them."""

import torch
from torch import nn


class Head(nn.Module):
    def __init__(self):
        super().__init__()
        self.dropout = nn.Dropout(0.5)
        self.linear = nn.Linear(6, 2)

    def forward(self, x):
        flat = x.reshape(len(x), -1)
        hidden = self.dropout(torch.relu(flat))
        return self.linear(hidden)


class Gate(nn.Module):
    def forward(self, x):
        if x.sum() > 0:
            return torch.relu(x)
        return -x


class Halver(nn.Module):
    def forward(self, x):
        for _ in range(len(x)):
            x = x / 2
        return x


class Pool(nn.Module):
    def forward(self, x):
        return x.sum(dim=0) / len(x)
