"""A Darknet cfg as a plain PyTorch module. It imports only torch, and also runs alone:

    python darknet_torch.py yolov3.cfg --device cuda [--train --batch 16]

On a CPU it computes in f32. On a GPU it infers in half precision, and trains with autocast and
channels-last.
"""

import argparse
import json
import struct
from collections.abc import Callable
from pathlib import Path

import torch
from timing import Peer, median_seconds
from torch import Tensor, nn
from torch.nn import functional
from torch.nn.utils.fusion import fuse_conv_bn_eval

Section = dict[str, str]

# The first few training steps are slower, while the allocator settles.
WARM_UP_RUNS = 4

ACTIVATIONS: dict[str, Callable[[], nn.Module]] = {
    "leaky": lambda: nn.LeakyReLU(0.1, inplace=True),
    "linear": nn.Identity,
    "logistic": nn.Sigmoid,
    "mish": nn.Mish,
    "relu": lambda: nn.ReLU(inplace=True),
    "swish": nn.SiLU,
}


def read_cfg(path: Path) -> list[Section]:
    """The sections, each with its name under the key `kind`."""
    sections: list[Section] = []
    for line in path.read_text().replace(" ", "").split():
        if line.startswith("["):
            sections.append({"kind": line.strip("[]")})
        elif "=" in line and line[0] not in "#;":
            sections[-1].setdefault(*line.split("=", 1))
    return sections


def number(section: Section, key: str, default: int) -> int:
    return int(section.get(key, default))


def convolution(section: Section, channels: int) -> nn.Sequential:
    filters, size = number(section, "filters", 1), number(section, "size", 1)
    padding = size // 2 if number(section, "pad", 0) else number(section, "padding", 0)
    stride, groups = number(section, "stride", 1), number(section, "groups", 1)
    norm = bool(number(section, "batch_normalize", 0))
    return nn.Sequential(
        nn.Conv2d(channels, filters, size, stride, padding, groups=groups, bias=not norm),
        nn.BatchNorm2d(filters) if norm else nn.Identity(),
        ACTIVATIONS[section.get("activation", "logistic")](),
    )


def max_pool(section: Section) -> nn.Module:
    stride = number(section, "stride", 1)
    size = number(section, "size", stride)
    if size % 2 or size == stride:
        return nn.MaxPool2d(size, stride, (size - 1) // 2)
    # Darknet pads the right and bottom only, which PyTorch's pooling cannot.
    return nn.Sequential(nn.ConstantPad2d((0, 1, 0, 1), -1e4), nn.MaxPool2d(size, stride))


class Network(nn.Module):
    """Maps images in [0, 1], as [N, 3, H, W], to the raw output of each head."""

    def __init__(self, cfg: Path) -> None:
        super().__init__()
        net, *self.sections = read_cfg(cfg)
        self.size = (number(net, "height", 416), number(net, "width", 416))
        self.layers = nn.ModuleList()
        self.sources: list[list[int]] = []
        channels = [3]
        for index, section in enumerate(self.sections):
            named = section.get("layers", section.get("from", "")).split(",")
            # Position 0 is the image, so layer i's output is at i + 1.
            sources = [1 + int(at) + (index if int(at) < 0 else 0) for at in named if at]
            layer: nn.Module = nn.Identity()
            width = channels[-1]
            match section["kind"]:
                case "convolutional":
                    layer, width = convolution(section, width), number(section, "filters", 1)
                case "maxpool":
                    layer = max_pool(section)
                case "upsample":
                    layer = nn.Upsample(scale_factor=number(section, "stride", 2))
                case "route":
                    width = sum(channels[at] for at in sources) // number(section, "groups", 1)
                case "shortcut":
                    layer = ACTIVATIONS[section.get("activation", "linear")]()
                case "yolo" | "dropout":
                    pass
                case kind:
                    raise ValueError(f"{cfg}: [{kind}] is not supported here")
            self.layers.append(layer)
            self.sources.append(sources)
            channels.append(width)
        self.reused = {at for sources in self.sources for at in sources}

    def forward(self, x: Tensor) -> list[Tensor]:
        kept, heads = {0: x}, []
        steps = zip(self.sections, self.layers, self.sources, strict=True)
        for position, (section, layer, sources) in enumerate(steps, 1):
            kind = section["kind"]
            if kind == "route":
                parts = [kept[at] for at in sources]
                if (groups := number(section, "groups", 1)) > 1:
                    parts = [it.chunk(groups, 1)[number(section, "group_id", 0)] for it in parts]
                x = torch.cat(parts, 1) if len(parts) > 1 else parts[0]
            elif kind == "shortcut":
                x = layer(x + kept[sources[0]])
            elif kind == "yolo":
                heads.append(x)
            elif kind != "dropout":
                x = layer(x)
            if position in self.reused:
                kept[position] = x
        return heads

    def convolutions(self) -> list[nn.Sequential]:
        blocks = [layer for layer in self.layers if isinstance(layer, nn.Sequential)]
        return [block for block in blocks if isinstance(block[0], nn.Conv2d)]

    def read_weights(self, path: Path) -> None:
        data = bytearray(path.read_bytes())
        major, minor = struct.unpack_from("<ii", data)
        header = 20 if major * 10 + minor >= 2 else 16
        tensors = []
        for block in self.convolutions():
            conv, norm = block[0].state_dict(), block[1].state_dict()
            order = ["bias", "weight", "running_mean", "running_var"]
            tensors += [norm[name] for name in order] if norm else [conv["bias"]]
            tensors.append(conv["weight"])
        values = torch.frombuffer(data, dtype=torch.float32, offset=header)
        for tensor, part in zip(tensors, values.split([t.numel() for t in tensors]), strict=True):
            tensor.copy_(part.view_as(tensor))

    def fold(self) -> None:
        """Folds batch norm into the convolutions, and drops the steps that do nothing."""
        self.eval()
        for block in self.convolutions():
            conv, norm = block[0], block[1]
            if isinstance(conv, nn.Conv2d) and isinstance(norm, nn.BatchNorm2d):
                block[0] = fuse_conv_bn_eval(conv, norm)
            del block[1]


def load(cfg: Path) -> Network:
    """The network with the weights beside `cfg`, or random ones if there are none."""
    network = Network(cfg)
    if cfg.with_suffix(".weights").exists():
        network.read_weights(cfg.with_suffix(".weights"))
    return network.eval()


def read_image(path: str, size: tuple[int, int]) -> Tensor:
    """A file of raw RGB bytes as a network's input."""
    pixels = torch.frombuffer(bytearray(Path(path).read_bytes()), dtype=torch.uint8)
    return (pixels.view(1, *size, 3).permute(0, 3, 1, 2) / 255).contiguous()


def spot_values(heads: list[Tensor]) -> list[float]:
    """Every 97th value of each head, which is what the suite compares."""
    return [value for head in heads for value in head.flatten()[::97].float().tolist()]


def inference(network: Network, images: Tensor, device: torch.device) -> Peer:
    """Eager inference on a folded network. The input and outputs stay on the device."""
    on_gpu = device.type == "cuda"
    kind = torch.half if on_gpu else torch.float
    torch.backends.cudnn.benchmark = True
    network, images = network.to(device, kind), images.to(device, kind)

    def run() -> list[Tensor]:
        with torch.inference_mode():
            heads: list[Tensor] = network(images)
        if on_gpu:
            torch.cuda.synchronize()
        return heads

    return Peer("PyTorch f16" if on_gpu else "PyTorch f32", run, spot_values(run()), on_gpu)


def training(network: Network, image: Tensor, batch: int, device: torch.device) -> Peer:
    """AdamW steps on a batch that is already on the device.

    The loss is one dense cross-entropy with no assignment, which costs less than YOLO's own.
    """
    with torch.no_grad():
        answer = spot_values(network(image))
    on_gpu = device.type == "cuda"
    layout = torch.channels_last if on_gpu else torch.contiguous_format
    torch.backends.cudnn.benchmark = True
    network.to(device, memory_format=layout).train()  # type: ignore[call-overload]
    images = torch.rand(batch, *image.shape[1:], device=device).contiguous(memory_format=layout)
    optimizer = torch.optim.AdamW(network.parameters(), lr=1e-5, fused=on_gpu or None)
    # Several steps between waits let the host run ahead of a GPU, as it does in real training.
    steps = 10 if on_gpu else 1

    def run() -> None:
        for _ in range(steps):
            with torch.autocast(device.type, torch.bfloat16, enabled=on_gpu):
                heads = network(images)
            optimizer.zero_grad()
            torch.stack(
                [functional.softplus(head.float()).mean() for head in heads]
            ).sum().backward()
            optimizer.step()
        if on_gpu:
            torch.cuda.synchronize()

    for _ in range(WARM_UP_RUNS):
        run()
    return Peer("PyTorch autocast" if on_gpu else "PyTorch f32", run, answer, on_gpu, steps * batch)


def forward_peers(cfg: str, image: str, device: str) -> list[Peer]:
    network = load(Path(cfg))
    network.fold()
    return [inference(network, read_image(image, network.size), torch.device(device))]


def training_peers(cfg: str, image: str, device: str, batch: int) -> list[Peer]:
    network = load(Path(cfg))
    return [training(network, read_image(image, network.size), batch, torch.device(device))]


def main() -> None:
    parser = argparse.ArgumentParser(description="Times a Darknet cfg in PyTorch.")
    parser.add_argument("cfg", type=Path)
    parser.add_argument("--device", type=torch.device, default="cpu")
    parser.add_argument("--size", type=int, help="the input's side; by default the cfg's")
    parser.add_argument("--train", action="store_true", help="time training steps")
    parser.add_argument("--batch", type=int, default=8, help="images in a training step")
    parser.add_argument("--seconds", type=float, default=3)
    args = parser.parse_args()

    network = load(args.cfg)
    image = torch.rand(1, 3, *((args.size, args.size) if args.size else network.size))
    if args.train:
        peer = training(network, image, args.batch, args.device)
    else:
        network.fold()
        peer = inference(network, image, args.device)
    seconds = median_seconds(peer, args.seconds)
    print(json.dumps({"peer": peer.name, "ms": 1e3 * seconds, "images_per_second": 1 / seconds}))


if __name__ == "__main__":
    main()
