"""Tiny networks of our own design, with the layers and the tails of each family's exports."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
import torchvision
from answers import Array, blocks
from torch import Tensor, nn
from torch.nn import functional

CLASSES = 2
WIDTH = 4
STRIDES = (8, 16, 32)


class SpeltHardSwish(nn.Module):
    def forward(self, x: Tensor) -> Tensor:
        return x * (x + 3).clamp(0, 6) / 6


def block(
    inputs: int = WIDTH,
    outputs: int = WIDTH,
    stride: int = 1,
    groups: int = 1,
    activation: Callable[[], nn.Module] = nn.SiLU,
) -> nn.Module:
    convolution = nn.Conv2d(inputs, outputs, 3, stride, 1, groups=groups, bias=False)
    return nn.Sequential(convolution, nn.BatchNorm2d(outputs), activation())


def predictors(outputs: int, count: int = len(STRIDES)) -> nn.ModuleList:
    return nn.ModuleList(nn.Conv2d(WIDTH, outputs, 1) for _ in range(count))


def cells(level: Tensor) -> Tensor:
    """The column and row of each of a map's cells, as [cells, 2]."""
    sides = [torch.arange(side, dtype=level.dtype) for side in level.shape[2:]]
    rows, cols = torch.meshgrid(sides, indexing="ij")
    return torch.stack([cols, rows], 2).view(-1, 2)


def rows_of(level: Tensor) -> Tensor:
    return level.flatten(2).transpose(1, 2)


class Pyramid(nn.Module):
    """From a map at stride 4 to maps at strides 8, 16 and 32, with `deep` on the last."""

    def __init__(self, deep: nn.Module) -> None:
        super().__init__()
        self.down = nn.ModuleList(block(stride=2) for _ in STRIDES)
        self.deep = deep
        self.merge = block(2 * WIDTH)

    def forward(self, x: Tensor) -> list[Tensor]:
        fine = self.down[0](x)
        middle = self.down[1](functional.max_pool2d(fine, 3, 1, 1))
        coarse = self.deep(self.down[2](middle))
        enlarged = functional.interpolate(coarse, scale_factor=2.0)
        return [fine, self.merge(torch.cat([enlarged, middle], 1)), coarse]


class Yolox(nn.Module):
    """Space to depth, and separate branches for boxes, objectness and classes."""

    def __init__(self, decodes: bool = False) -> None:
        super().__init__()
        self.decodes = decodes
        self.body = nn.Sequential(block(12), block(stride=2, groups=WIDTH), Pyramid(block()))
        self.boxes = predictors(4)
        self.objectness = predictors(1)
        self.classes = predictors(CLASSES)

    def forward(self, x: Tensor) -> Tensor:
        phases = [x[..., row::2, col::2] for col in (0, 1) for row in (0, 1)]
        levels = self.body(torch.cat(phases, 1))
        parts = []
        for index, level in enumerate(levels):
            scores = [self.objectness[index](level).sigmoid(), self.classes[index](level).sigmoid()]
            parts.append(torch.cat([self.boxes[index](level), *scores], 1).flatten(2))
        rows = torch.cat(parts, 2).transpose(1, 2)
        if self.decodes:
            grids = [cells(level) for level in levels]
            strides = [torch.full_like(g[:, :1], s) for g, s in zip(grids, STRIDES, strict=True)]
            rows[..., :2] = (rows[..., :2] + torch.cat(grids)) * torch.cat(strides)
            rows[..., 2:4] = rows[..., 2:4].exp() * torch.cat(strides)
        return rows


class Anchored(nn.Module):
    """YOLOv5's head. With another `shift`, it decodes as no YOLO head does."""

    def __init__(self, shift: float = 0.5) -> None:
        super().__init__()
        self.shift = shift
        self.body = nn.Sequential(block(3, stride=2), block(stride=2), Pyramid(block()))
        self.heads = predictors(2 * (5 + CLASSES))

    def forward(self, x: Tensor) -> Tensor:
        parts = []
        for level, head, stride in zip(self.body(x), self.heads, STRIDES, strict=True):
            rows = head(level).view(x.shape[0], 2, 5 + CLASSES, -1).transpose(2, 3).sigmoid()
            centres, sizes, scores = rows.split([2, 2, 1 + CLASSES], 3)
            anchors = torch.tensor([[[1.3, 2.1]], [[3.7, 1.6]]]) * stride
            centres = (centres * 2 - self.shift + cells(level)) * stride
            sizes = (sizes * 2) ** 2 * anchors
            parts.append(torch.cat([centres, sizes, scores], 3).flatten(1, 2))
        return torch.cat(parts, 1)


class Attention(nn.Module):
    """Two heads, whose queries and keys are half as wide as their values."""

    def __init__(self) -> None:
        super().__init__()
        self.project = nn.Conv2d(WIDTH, 2 * WIDTH, 1)
        self.position = block(groups=WIDTH, activation=nn.Identity)

    def forward(self, x: Tensor) -> Tensor:
        by_head = self.project(x).view(x.shape[0], 2, WIDTH, -1)
        queries, keys, values = by_head.split([1, 1, 2], 2)
        weights = (queries.transpose(2, 3) @ keys * 0.7).softmax(3)
        mixed = (values @ weights.transpose(2, 3)).view(x.shape)
        return torch.add(x + mixed, self.position(values.reshape(x.shape)))


class Stem(nn.Module):
    """To stride 4, through YOLOv9's average pooling and its sum of stacked maps."""

    def __init__(self) -> None:
        super().__init__()
        self.first = block(3, 2 * WIDTH, stride=2)
        self.down = nn.ModuleList(block(stride=2) for _ in range(3))

    def forward(self, x: Tensor) -> Tensor:
        one, other = self.first(x).chunk(2, 1)
        pooled = self.down[0](functional.avg_pool2d(one, 2, 1))
        plain = self.down[1](other)
        enlarged = functional.interpolate(self.down[2](plain), size=plain.shape[2:])
        return torch.stack([pooled, plain, enlarged]).sum(0)


class Distances(nn.Module):
    """The head of YOLOv8 and later. One bin is a plain distance."""

    def __init__(self, bins: int = 16, deep: Callable[[], nn.Module] = Attention) -> None:
        super().__init__()
        self.bins = bins
        self.body = nn.Sequential(Stem(), Pyramid(deep()))
        self.boxes = predictors(4 * bins)
        self.classes = predictors(CLASSES)

    def decode(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Corners and scores, with a column for each box."""
        levels = self.body(x)
        edges = torch.cat([self.boxes[i](level).flatten(2) for i, level in enumerate(levels)], 2)
        logits = torch.cat([self.classes[i](level).flatten(2) for i, level in enumerate(levels)], 2)
        if self.bins > 1:
            weights = edges.view(x.shape[0], 4, self.bins, -1).transpose(1, 2).softmax(1)
            values = torch.arange(self.bins, dtype=x.dtype).view(1, -1, 1, 1)
            edges = functional.conv2d(weights, values).view(x.shape[0], 4, -1)
        grids = [cells(level).T + 0.5 for level in levels]
        strides = [torch.full_like(g[:1], s) for g, s in zip(grids, STRIDES, strict=True)]
        centres = torch.cat(grids, 1)
        corners = torch.cat([centres - edges[:, :2], centres + edges[:, 2:]], 1)
        return corners * torch.cat(strides, 1), logits.sigmoid()

    def forward(self, x: Tensor) -> Tensor:
        corners, scores = self.decode(x)
        first, second = corners.chunk(2, 1)
        return torch.cat([(first + second) / 2, second - first, scores], 1)


class EndToEnd(Distances):
    """Gives its best boxes, with no suppression."""

    def forward(self, x: Tensor) -> Tensor:
        corners, scores = self.decode(x)
        best, places = scores.transpose(1, 2).flatten(1).topk(60)
        boxes = corners.transpose(1, 2).gather(1, (places // CLASSES)[..., None].repeat(1, 1, 4))
        return torch.cat([boxes, best[..., None], (places % CLASSES)[..., None].float()], 2)


class WithMasks(Distances):
    """Has a third branch, as mask, pose and rotated-box models do."""

    def __init__(self) -> None:
        super().__init__(bins=2, deep=block)
        self.extras = predictors(3)

    def forward(self, x: Tensor) -> Tensor:
        extras = [self.extras[i](level).flatten(2) for i, level in enumerate(self.body(x))]
        return torch.cat([super().forward(x), torch.cat(extras, 2)], 1)


class Transformer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(WIDTH)

    def forward(self, x: Tensor) -> Tensor:
        tokens: Tensor = self.norm(rows_of(x))
        return tokens.transpose(1, 2).reshape(x.shape)


class PicoDet(nn.Module):
    """A channel shuffle, squeeze and excitation, and classes and bins from one convolution."""

    def __init__(self) -> None:
        super().__init__()
        self.stem = block(3, 6, stride=4, activation=SpeltHardSwish)
        self.gate = nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Conv2d(6, 6, 1), nn.Hardsigmoid())
        widths = [6, WIDTH, WIDTH, WIDTH]
        self.down = nn.ModuleList(block(it, stride=2, activation=SpeltHardSwish) for it in widths)
        self.heads = predictors(CLASSES + 32, 4)

    def predict(self, x: Tensor) -> list[Tensor]:
        x = self.stem(x)
        grouped = (x * self.gate(x)).reshape(x.shape[0], 2, 3, -1)
        x = grouped.transpose(1, 2).reshape(x.shape)
        levels = []
        for down, head in zip(self.down, self.heads, strict=True):
            x = down(x)
            levels.append(head(x))
        return levels

    def forward(self, x: Tensor) -> Any:
        levels = self.predict(x)
        scores = [rows_of(level[:, :CLASSES].sigmoid()) for level in levels]
        return [*scores, *(rows_of(level[:, CLASSES:]) for level in levels)]


class PicoDetWithNms(PicoDet):
    def forward(self, x: Tensor, scale_factor: Tensor | None = None) -> Any:
        levels = self.predict(x)
        if self.training:
            return levels
        parts = []
        for level, stride in zip(levels, (*STRIDES, 64), strict=True):
            weights = rows_of(level[:, CLASSES:]).reshape(-1, 8).softmax(1)
            edges = (weights @ torch.arange(8.0)).view(-1, 4) * stride
            centres = (cells(level) + 0.5) * stride
            parts.append(torch.cat([centres - edges[:, :2], centres + edges[:, 2:]], 1))
        corners = torch.cat(parts)
        if scale_factor is not None:
            corners = corners / scale_factor.flip(1).repeat(1, 2)
        scores = torch.cat([rows_of(level[:, :CLASSES].sigmoid()) for level in levels], 1)
        best, classes = scores[0].max(1)
        rows = torch.cat([corners, best[:, None], classes[:, None].float()], 1)
        return rows[torchvision.ops.nms(corners, best, 0.8)][None]


def batch_of(pictures: list[Array]) -> Tensor:
    return torch.from_numpy(np.stack(pictures).transpose(0, 3, 1, 2).astype(np.float32))


def enliven(network: nn.Module, feed: Callable[[Array], Array], side: int = 128) -> None:
    """Fits each batch norm to generated pictures, so that the output depends on every layer."""
    for module in network.modules():
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1
            nn.init.uniform_(module.weight, 0.4, 0.8)
            nn.init.uniform_(module.bias, 0, 1)
        elif isinstance(module, nn.Conv2d) and module.bias is not None:
            nn.init.kaiming_uniform_(module.weight)
            nn.init.uniform_(module.bias, -2, 0)
    with torch.no_grad():
        network.train()(batch_of([feed(blocks(side, side, seed)) for seed in (1, 2)]))
    network.eval()
