"""The benchmark models that exist only as PyTorch weights, exported to ONNX."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import transformers
from huggingface_hub import hf_hub_download
from safetensors.torch import load_file
from torch import nn

Axes = tuple[int, ...]


class _FirstOutput(nn.Module):
    """A transformers model as a function of positional tensors with one result."""

    def __init__(self, model: nn.Module, names: Sequence[str]) -> None:
        super().__init__()
        self.model, self.names = model, names

    def forward(self, *tensors: torch.Tensor) -> Any:
        return self.model(**dict(zip(self.names, tensors, strict=True)))[0]


def _export(
    model: nn.Module, inputs: dict[str, torch.Tensor], free: Axes, path: Path, *, traced: bool
) -> None:
    """Export with the axes `free` dynamic. `traced` picks the older exporter, at opset 14."""
    labels = {axis: "batch" if axis == 0 else f"size{axis}" for axis in free}
    options: dict[str, Any]
    if traced:
        options = {"opset_version": 14, "dynamic_axes": dict.fromkeys(inputs, labels)}
    else:
        shapes = tuple(labels for _ in inputs)
        options = {"dynamic_shapes": (shapes,) if isinstance(model, _FirstOutput) else shapes}
    with torch.no_grad():
        torch.onnx.export(
            model.eval(),
            tuple(inputs.values()),
            path,
            input_names=list(inputs),
            output_names=["output"],
            dynamo=not traced,
            external_data=False,
            verbose=False,
            **options,
        )


def text(path: Path, repo: str, head: str, *, traced: bool = False) -> None:
    """A text encoder; `head` names its transformers class."""
    model = getattr(transformers, head).from_pretrained(repo)
    ids = torch.randint(1000, 2000, (2, 9))
    mask = torch.ones_like(ids)
    mask[1, 5:] = 0
    inputs = {"input_ids": ids, "attention_mask": mask}
    if model.config.model_type == "bert":
        inputs["token_type_ids"] = torch.zeros_like(ids)
    _export(_FirstOutput(model, list(inputs)), inputs, (0, 1), path, traced=traced)


def vision(path: Path, repo: str, head: str, free: Axes, *, traced: bool = False) -> None:
    model = getattr(transformers, head).from_pretrained(repo)
    inputs = {"pixel_values": torch.randn(2, 3, 224, 224)}
    _export(_FirstOutput(model, list(inputs)), inputs, free, path, traced=traced)


def whisper_encoder(path: Path, repo: str) -> None:
    model = transformers.WhisperModel.from_pretrained(repo).encoder
    inputs = {"input_features": torch.randn(2, 80, 3000)}
    _export(_FirstOutput(model, list(inputs)), inputs, (0,), path, traced=True)


def wav2vec2(path: Path, repo: str) -> None:
    model = transformers.Wav2Vec2ForCTC.from_pretrained(repo)
    inputs = {"input_values": torch.randn(1, 8000)}
    _export(_FirstOutput(model, list(inputs)), inputs, (0, 1), path, traced=True)


def untrained_cnn(path: Path, family: str) -> None:
    """A transformers CNN with seeded weights, scaled so that activations stay near one."""
    torch.manual_seed(0)
    config = getattr(transformers, f"{family}Config")(num_labels=1000)
    model = getattr(transformers, f"{family}ForImageClassification")(config)
    inputs = {"pixel_values": torch.randn(4, 3, 160, 160)}
    for module in model.modules():
        if isinstance(module, nn.Conv2d):
            nn.init.kaiming_normal_(module.weight)
        if isinstance(module, nn.BatchNorm2d):
            module.momentum = 1.0
            nn.init.normal_(module.bias, std=0.1)
    with torch.no_grad():
        model.train()(**inputs)  # fills the batch norms' statistics
    _export(_FirstOutput(model, list(inputs)), inputs, (0, 2, 3), path, traced=True)


class _Block(nn.Module):
    def __init__(self, before: int, after: int) -> None:
        super().__init__()
        stride = after // before
        self.conv1 = nn.Conv2d(before, after, 3, stride, 1, bias=False)
        self.bn1 = nn.BatchNorm2d(after)
        self.conv2 = nn.Conv2d(after, after, 3, 1, 1, bias=False)
        self.bn2 = nn.BatchNorm2d(after)
        self.downsample = nn.Sequential()
        if stride > 1:
            self.downsample.append(nn.Conv2d(before, after, 1, stride, bias=False))
            self.downsample.append(nn.BatchNorm2d(after))

    def forward(self, x: torch.Tensor) -> torch.Tensor:
        y = self.bn2(self.conv2(torch.relu(self.bn1(self.conv1(x)))))
        return torch.relu(y + self.downsample(x))


class _ResNet18(nn.Module):
    """Has the parameter names of the published weights, which spares a dependency on timm."""

    def __init__(self) -> None:
        super().__init__()
        self.conv1 = nn.Conv2d(3, 64, 7, 2, 3, bias=False)
        self.bn1 = nn.BatchNorm2d(64)
        self.layer1, self.layer2, self.layer3, self.layer4 = (
            nn.Sequential(_Block(max(width // 2, 64), width), _Block(width, width))
            for width in (64, 128, 256, 512)
        )
        self.fc = nn.Linear(512, 1000)

    def forward(self, x: torch.Tensor) -> Any:
        x = nn.functional.max_pool2d(torch.relu(self.bn1(self.conv1(x))), 3, 2, 1)
        x = self.layer4(self.layer3(self.layer2(self.layer1(x))))
        return self.fc(nn.functional.adaptive_avg_pool2d(x, 1).flatten(1))


def resnet18(path: Path, repo: str) -> None:
    model = _ResNet18()
    model.load_state_dict(load_file(hf_hub_download(repo, "model.safetensors")))
    _export(model, {"pixel_values": torch.randn(2, 3, 224, 224)}, (0, 2, 3), path, traced=False)
