"""The ONNX half of the zoo: PyTorch exports in NCHW, and published models with trained weights."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnxruntime
import timm
import torch
import torchvision
from huggingface_hub import hf_hub_download
from torch import nn

from cases import Array, Case, Run, Tensors, images, normal, tokens


def record(path: Path, samples: list[Tensors]) -> Case:
    session = onnxruntime.InferenceSession(str(path))
    names = [output.name for output in session.get_outputs()]
    return Case(path, [Run(inputs, dict(zip(names, session.run(names, inputs), strict=True))) for inputs in samples])


def export_named(folder: Path, model: Any, samples: list[Tensors], opset: int, captured: bool) -> Case:
    """Exports a module by tracing it, or as `torch.export` captures it. Axes on which the samples differ stay open."""
    path, first = folder / "model.onnx", samples[0]
    axes = {
        name: [i for i, size in enumerate(x.shape) if samples[-1][name].shape[i] != size] for name, x in first.items()
    }
    example = tuple(map(torch.from_numpy, first.values()))
    options: dict[str, Any] = {"input_names": list(first), "opset_version": opset, "dynamo": captured}
    if captured:
        shapes = torch.export.ShapesCollection()
        for x, open_axes in zip(example, axes.values(), strict=True):
            shapes[x] = dict.fromkeys(open_axes, torch.export.Dim.DYNAMIC)
        options["dynamic_shapes"] = shapes.dynamic_shapes(model, example)
    else:
        options["dynamic_axes"] = {name: {i: f"{name}{i}" for i in axes[name]} for name in axes}
    torch.onnx.export(model.eval(), example, str(path), verbose=False, **options)
    return record(path, samples)


def export(folder: Path, model: Any, samples: list[Array], opset: int = 17, captured: bool = False) -> Case:
    """The same for a module of one input."""
    return export_named(folder, model, [{"input": x} for x in samples], opset, captured)


def pictures(seed: int, batch: int, size: int) -> Array:
    return np.ascontiguousarray(images(seed, batch, size).transpose(0, 3, 1, 2))


def convolutional(make: Callable[[], Any], size: int, batches: tuple[int, int], opset: int, folder: Path) -> Case:
    model = make().train()
    for layer in model.modules():
        if isinstance(layer, nn.BatchNorm2d):
            layer.momentum = 1.0
            nn.init.constant_(layer.bias, 0.5)
    with torch.no_grad():
        model(torch.from_numpy(pictures(0, 8, size)))
    return export(folder, model, [pictures(seed + 1, batch, size) for seed, batch in enumerate(batches)], opset)


def resnet18(folder: Path) -> Case:
    model = timm.create_model("hf_hub:timm/resnet18.a1_in1k", pretrained=True)
    case = export(folder, model, [pictures(1, 1, 224), pictures(2, 2, 224)])
    onnx.save(onnx.load(case.model), case.model, save_as_external_data=True, location="weights.bin")
    return case


def minilm(folder: Path) -> Case:
    shutil.copyfile(hf_hub_download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx"), folder / "model.onnx")
    samples = []
    for batch, length in ((1, 64), (2, 11)):
        ids = tokens(batch, 20000, batch, length).astype(np.int64)
        mask = np.ones_like(ids)
        mask[-1, -3:] = 0
        samples.append({"input_ids": ids, "attention_mask": mask, "token_type_ids": np.zeros_like(ids)})
    return record(folder / "model.onnx", samples)


class Detector(nn.Module):
    """A feature pyramid with split blocks and a decoding head, in the manner of one-stage detectors."""

    def __init__(self) -> None:
        super().__init__()
        shapes = [(3, 16, 2), (8, 8, 1), (24, 32, 2), (64, 16, 1), (16, 16, 2)]
        self.blocks = nn.ModuleList(nn.Sequential(nn.Conv2d(i, o, 3, s, 1), nn.SiLU()) for i, o, s in shapes)
        self.lateral = nn.Conv2d(24, 32, 1)

    def forward(self, x: Any) -> Any:
        left, right = self.blocks[0](x).chunk(2, 1)
        fine = torch.cat([left, right, right + self.blocks[1](right)], 1)
        coarse = nn.functional.max_pool2d(self.blocks[2](fine), 5, 1, 2)
        merged = self.blocks[3](torch.cat([nn.functional.interpolate(coarse, scale_factor=2.0), self.lateral(fine)], 1))
        boxes, classes = torch.cat([merged.flatten(2), self.blocks[4](merged).flatten(2)], 2).split([4, 12], 1)
        return torch.cat([boxes.exp(), classes.sigmoid()], 1)


class Recurrent(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.front = nn.Sequential(nn.Conv1d(6, 8, 5, 2, 2), nn.GELU(), nn.GroupNorm(2, 8))
        self.lstm = nn.LSTM(8, 12, 2, batch_first=True, bidirectional=True)
        self.gru = nn.GRU(24, 10, batch_first=True)

    def forward(self, x: Any) -> Any:
        return self.gru(self.lstm(self.front(x).transpose(1, 2))[0])[0].log_softmax(-1)


def generator() -> Any:
    down = [nn.ReflectionPad2d(3), nn.Conv2d(3, 8, 7), nn.InstanceNorm2d(8, affine=True), nn.PReLU(8)]
    middle = [nn.Conv2d(8, 16, 3, 2, 1, groups=2), nn.LeakyReLU(0.2), nn.AvgPool2d(3, 1, 1)]
    up = [nn.ConvTranspose2d(16, 8, 3, 2, 1, 1), nn.ELU(), nn.Conv2d(8, 12, 3, 1, 1), nn.PixelShuffle(2), nn.Tanh()]
    return nn.Sequential(*down, *middle, *up)


def vision_transformer() -> Any:
    return timm.create_model("vit_tiny_patch16_224", img_size=64, depth=3)


def segmenter() -> Any:
    return torchvision.models.segmentation.lraspp_mobilenet_v3_large(weights_backbone=None)


MODELS: dict[str, Callable[[Path], Case]] = {
    "onnx_resnet18": resnet18,
    "onnx_minilm": minilm,
    "onnx_shufflenet": partial(convolutional, torchvision.models.shufflenet_v2_x0_5, 96, (1, 1), 11),
    "onnx_squeezenet": partial(convolutional, torchvision.models.squeezenet1_1, 96, (1, 2), 12),
    "onnx_segmenter": partial(convolutional, segmenter, 96, (1, 2), 14),
    "onnx_vit": partial(convolutional, vision_transformer, 64, (1, 2), 20),
    "onnx_detector": partial(convolutional, Detector, 64, (1, 2), 13),
    "onnx_generator": partial(convolutional, generator, 32, (1, 2), 18),
    "onnx_recurrent": lambda folder: export(folder, Recurrent(), [normal(1, 1, 6, 20), normal(2, 3, 6, 14)]),
}


def build(name: str, folder: Path) -> Case:
    torch.manual_seed(0)
    return MODELS[name](folder)
