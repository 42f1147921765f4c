"""Small modules of kinds that stepsim has no family for, each with the arguments to capture it."""

import torch
from torch import nn
from torch.nn import functional


class Residual(nn.Module):
    def __init__(self, width):
        super().__init__()
        self.up, self.down = nn.Linear(width, 4 * width), nn.Linear(4 * width, width)

    def forward(self, x):
        return x + self.down(self.up(x).relu_())


def residual_net(width=256, depth=3):
    blocks = [Residual(width) for _ in range(depth)]
    return nn.Sequential(nn.Linear(width, width), *blocks, nn.Linear(width, 8))


class Recommender(nn.Module):
    def __init__(self, rows=1000, sparse=False):
        super().__init__()
        self.bag = nn.EmbeddingBag(rows, 64, mode="sum", sparse=sparse)
        self.bottom = nn.Sequential(nn.Linear(13, 256), nn.ReLU(), nn.Linear(256, 64))
        self.top = nn.Sequential(nn.Linear(68, 512), nn.ReLU(), nn.Linear(512, 1))

    def forward(self, dense, indices, offsets):
        x = self.bottom(dense)
        both = torch.stack([x, self.bag(indices, offsets)], 1)
        return self.top(torch.cat([x, (both @ both.mT).flatten(1)], 1)).squeeze(1)


def recommender_inputs(batch):
    return torch.rand(batch, 13), torch.arange(3 * batch) % 1000, torch.arange(0, 3 * batch, 3)


class DoubleConvolution(nn.Module):
    def __init__(self, inputs, outputs):
        super().__init__()
        self.first = nn.Conv2d(inputs, outputs, 3, padding=1)
        self.second = nn.Conv2d(outputs, outputs, 3, padding=1)
        self.norm, self.time = nn.GroupNorm(4, outputs), nn.Linear(32, outputs)

    def forward(self, x, time):
        x = functional.silu(self.norm(self.first(x))) + self.time(time)[:, :, None, None]
        return functional.silu(self.second(x))


class UNet(nn.Module):
    def __init__(self):
        super().__init__()
        self.time = nn.Linear(1, 32)
        self.down = nn.ModuleList([DoubleConvolution(3, 16), DoubleConvolution(16, 32)])
        self.middle = DoubleConvolution(32, 32)
        self.grow = nn.ModuleList([nn.ConvTranspose2d(32, 32, 2, 2), nn.Upsample(scale_factor=2)])
        self.up = nn.ModuleList([DoubleConvolution(64, 16), DoubleConvolution(32, 16)])
        self.out = nn.Conv2d(16, 3, 1)

    def forward(self, x, steps):
        time, skips = self.time(steps[:, None].to(x.dtype)), []
        for block in self.down:
            skips.append(block(x, time))
            x = functional.max_pool2d(skips[-1], 2)
        x = self.middle(x, time)
        for grow, block in zip(self.grow, self.up, strict=True):
            x = block(torch.cat([grow(x), skips.pop()], 1), time)
        return self.out(x)


def unet_inputs(batch):
    return torch.rand(batch, 3, 32, 32), torch.arange(batch)


class Tagger(nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.out = nn.Embedding(100, 32), nn.Linear(128, 10)
        self.lstm = nn.LSTM(32, 64, 2, batch_first=True, bidirectional=True)

    def forward(self, tokens):
        return self.out(self.lstm(self.words(tokens))[0])


class Experts(nn.Module):
    """Which rows each expert takes depends on the weights."""

    def __init__(self):
        super().__init__()
        self.router = nn.Linear(64, 2)
        self.experts = nn.ModuleList([nn.Linear(64, 64) for _ in range(2)])

    def forward(self, x):
        weights, choices = self.router(x).softmax(-1).max(-1)
        result = torch.zeros_like(x)
        for number, expert in enumerate(self.experts):
            result[choices == number] = expert(x[choices == number])
        return result * weights[..., None]


class Around(nn.Module):
    """`function` of a Linear's result, and another Linear after it."""

    def __init__(self, function, width=64):
        super().__init__()
        self.before, self.after = nn.Linear(width, width), nn.Linear(width, width)
        self.function = function

    def forward(self, x):
        return self.after(self.function(self.before(x)))
