"""An exported detector as a PyTorch module, fine-tuned with every usual speed-up."""

from collections.abc import Callable
from typing import Any

import onnx
import torch
from darknet_torch import WARM_UP_RUNS, read_image, spot_values
from onnx import helper, numpy_helper
from timing import Peer
from torch import Tensor, nn
from torch.nn import functional

FUNCTIONS: dict[str, Callable[..., Tensor]] = {
    "Add": torch.add,
    "Concat": lambda *parts: torch.cat(parts, 1),
    "Div": torch.div,
    "Identity": lambda x: x,
    "Resize": lambda x, _scales: functional.interpolate(x, scale_factor=2),
    "Sub": torch.sub,
}
# Layers down to this stride do not learn, as in gridsight's default run.
FROZEN_STRIDE = 4


def convolution(attributes: dict[str, Any], weight: Tensor, bias: Tensor) -> nn.Conv2d:
    filters, inputs, size, _ = weight.shape
    groups, stride, padding = attributes["group"], attributes["strides"], attributes["pads"][0]
    layer = nn.Conv2d(inputs * groups, filters, size, stride, padding, groups=groups)
    layer.load_state_dict({"weight": weight, "bias": bias})
    return layer


class Network(nn.Module):
    """What `gridsight export --raw` writes for a network whose only activation is SiLU."""

    def __init__(self, path: str) -> None:
        super().__init__()
        graph = onnx.load(path).graph
        self.constants = {
            it.name: torch.tensor(numpy_helper.to_array(it)) for it in graph.initializer
        }
        self.input = graph.input[0].name
        self.outputs = [it.name for it in graph.output]
        rows, cols = (it.dim_value for it in graph.input[0].type.tensor_type.shape.dim[2:])
        self.size = (rows, cols)
        self.blocks = nn.ModuleList()
        self.steps: list[tuple[Callable[..., Tensor], list[str], str]] = []
        for node in graph.node:
            attributes = {it.name: helper.get_attribute_value(it) for it in node.attribute}
            inputs = [name for name in node.input if name]
            step: Callable[..., Tensor]
            match node.op_type:
                case "Conv":
                    weight, bias = (self.constants[name] for name in inputs[1:])
                    step = self.block = nn.Sequential(convolution(attributes, weight, bias))
                    self.blocks.append(self.block)
                    inputs = inputs[:1]
                case "Sigmoid":
                    continue
                case "Mul":
                    self.block.append(nn.SiLU(inplace=True))
                    step, inputs = FUNCTIONS["Identity"], inputs[:1]
                case "MaxPool":
                    step = nn.MaxPool2d(attributes["kernel_shape"], 1, attributes["pads"][0])
                case operator:
                    step = FUNCTIONS[operator]
            self.steps.append((step, inputs, node.output[0]))

    def forward(self, images: Tensor) -> list[Tensor]:
        values = {**self.constants, self.input: images}
        for step, inputs, output in self.steps:
            values[output] = step(*(values[name] for name in inputs))
        return [values[name] for name in self.outputs]

    def prepare_for_training(self) -> None:
        """Freezes the first layers, and puts batch norm back before each later activation."""
        stride = 1
        for block in self.blocks:
            assert isinstance(block, nn.Sequential) and isinstance(block[0], nn.Conv2d)
            stride *= block[0].stride[0]
            if stride <= FROZEN_STRIDE:
                block.requires_grad_(False)
            elif len(block) > 1:
                block[0].bias = None
                block.insert(1, nn.BatchNorm2d(block[0].out_channels))


def training_peers(model: str, image: str, batch: int) -> list[Peer]:
    """Steps in bf16 and channels-last with fused AdamW, on a batch that is already in memory.

    The loss is one dense cross-entropy with no assignment, which costs less than YOLO's own.
    """
    network = Network(model)
    with torch.no_grad():
        answer = spot_values(network(read_image(image, network.size)))
    network.prepare_for_training()
    network.to(memory_format=torch.channels_last)  # type: ignore[call-overload]
    images = torch.rand(batch, 3, *network.size).contiguous(memory_format=torch.channels_last)
    learning = [it for it in network.parameters() if it.requires_grad]
    optimizer = torch.optim.AdamW(learning, lr=1e-5, fused=True)

    def run() -> None:
        with torch.autocast("cpu", torch.bfloat16):
            heads = network(images)
        optimizer.zero_grad()
        torch.stack([functional.softplus(head.float()).mean() for head in heads]).sum().backward()
        optimizer.step()

    for _ in range(WARM_UP_RUNS):
        run()
    return [Peer("PyTorch bf16", run, answer, reduced=True, jobs=batch)]
