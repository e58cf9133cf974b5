"""One small model for each form in which PyTorch users write an operation, and small models of their libraries."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import timm
import torch
import torchvision
import transformers
from onnxruntime import quantization
from torch import nn
from torch.nn import functional

from cases import Array, Case, normal, tokens
from zoo_onnx import Detector, export, pictures, record


class Calling(nn.Module):
    """A function of one input and of the modules that it uses."""

    def __init__(self, function: Callable[..., Any], *parts: Any) -> None:
        super().__init__()
        self.function, self.parts = function, nn.ModuleList(parts)

    def forward(self, x: Any) -> Any:
        return self.function(x, *self.parts)


def assigned(x: Any) -> Any:
    y = x.clone()
    y[..., :2] = y[..., 2:4].sigmoid()
    y[:, 1, 1::2] *= 2
    y[y > 1] = 0.5
    return y


def boxes(x: Any) -> Any:
    corners = x.sigmoid().reshape(-1, 4)[:20] * 4
    return torch.cat([corners[:, :2], corners[:, 2:] + 4], 1)


def grid(x: Any) -> Any:
    return x[:, :2].permute(0, 2, 3, 1)


def ids(x: Any) -> Any:
    return x.argmax(1, keepdim=True)


# Each takes a batch of 4-channel images, whose height is dynamic too, and is exported at the given opset.
FUNCTIONS: dict[str, tuple[int, Callable[[Any], Any]]] = {
    "affine_grid": (20, lambda x: functional.grid_sample(x, functional.affine_grid(x[:, 0, :2, :3], [x.shape[0], 4, 5, 5], False), align_corners=False)),
    "assignment": (11, assigned),
    "attention": (14, lambda x: functional.scaled_dot_product_attention(x, x, x, is_causal=True)),
    "bicubic": (11, lambda x: functional.interpolate(x, (9, 11), mode="bicubic")),
    "distances": (13, lambda x: (torch.cdist(x, x + 1), functional.normalize(x), functional.cosine_similarity(x, x.exp()), x.std(2), x.logsumexp(1))),
    "floor_of_quotient": (13, lambda x: torch.floor(torch.arange(x.shape[0] * 900).float() / 41)),
    "fold": (18, lambda x: functional.fold(functional.unfold(x[:, :, :6], 3, padding=1, stride=2), (6, 8), 3, padding=1, stride=2)),
    "fractional_resize": (13, lambda x: (functional.interpolate(x, scale_factor=0.5, mode="bilinear"), functional.interpolate(x, scale_factor=1.5))),
    "grid_sample": (16, lambda x: [functional.grid_sample(x, grid(x), mode, padding, corners) for mode, padding, corners in (("bilinear", "zeros", False), ("nearest", "border", True), ("bilinear", "reflection", True))]),
    "indexing": (13, lambda x: (x[x > 0], x.gather(1, ids(x)), x.scatter(1, ids(x), 2.0), x[:, [2, 0], :, [1, 3]], x.roll(2, 2), x.flip(2), x.sort(2)[0])),
    "integers": (13, lambda x: (ids(x) // 3, (ids(x) - 2) % 3, torch.div(ids(x) - 9, 2, rounding_mode="trunc"), ids(x) ** 3, ids(x).cumsum(2), functional.one_hot(ids(x), 4))),
    "masks": (14, lambda x: (x.masked_fill(torch.ones_like(x).triu(1).bool(), float("-inf")).softmax(-1), (x > 0).any(1), x.repeat_interleave(2, 2), x.nan_to_num())),
    "nms": (11, lambda x: torchvision.ops.batched_nms(boxes(x), x.flatten()[:20], ids(x).flatten()[:20], 0.4)),
    "padding": (11, lambda x: [functional.pad(x, (1, 2, 2, 1), mode) for mode in ("constant", "reflect", "replicate", "circular")]),
    "pooling": (13, lambda x: (functional.lp_pool2d(x, 2, 2), functional.avg_pool2d(x, 3, 2, 1, True), functional.adaptive_max_pool2d(x, 1), functional.local_response_norm(x[:, :, :6], 2))),
    "pool_indices": (12, lambda x: functional.max_pool2d(x, 3, 2, 1, return_indices=True)),
    "repeat_by_counts": (13, lambda x: x.repeat_interleave(ids(x)[0, 0, :, 0] + 1, 2)),
    "roi_align": (16, lambda x: [torchvision.ops.roi_align(x, functional.pad(boxes(x), (1, 0)), 3, 0.9, ratio, ratio == 2) for ratio in (2, 0)]),
    "scatter_reduce": (18, lambda x: [x.scatter_reduce(1, ids(x).expand_as(x), -x, how) for how in ("sum", "prod", "amax", "amin")]),
    "squeeze": (11, lambda x: x.mean(2, keepdim=True).squeeze(2).unbind(1)),
    "stft": (17, lambda x: torch.stft(x.flatten(1), 20, 5, window=torch.hann_window(20), return_complex=False)),
    "trilinear": (13, lambda x: functional.interpolate(x[:, None], scale_factor=2.0, mode="trilinear")),
    "unique": (11, lambda x: torch.unique(ids(x), return_inverse=True, return_counts=True)),
}  # fmt: skip


def images() -> list[Array]:
    return [normal(1, 2, 4, 6, 8), normal(2, 3, 4, 9, 8)]


def traced(opset: int, function: Callable[[Any], Any], folder: Path) -> Case:
    return export(folder, Calling(function), images(), opset)


captured = partial(export, captured=True)


def language_model(kind: str, exporter: Callable[..., Case], opset: int, folder: Path) -> Case:
    sizes = {"vocab_size": 60, "hidden_size": 32, "num_hidden_layers": 1, "num_attention_heads": 4}
    config = transformers.AutoConfig.for_model(
        kind, intermediate_size=48, num_key_value_heads=2, pad_token_id=0, **sizes
    )
    model = Calling(
        lambda x, inner: inner(x, (x > 5).long(), return_dict=True)[0], transformers.AutoModel.from_config(config)
    )
    if kind in ("gpt2", "llama"):
        model.function = lambda x, inner: inner(x, use_cache=False)[0]
    return exporter(folder, model, [tokens(n, 60, n, 5 * n).astype("int64") for n in (2, 3)], opset)


def vision_model(name: str, size: int, folder: Path, **options: Any) -> Case:
    return export(folder, timm.create_model(name, **options), [pictures(n, n, size) for n in (1, 2)])


def two_stage_detector(folder: Path) -> Case:
    backbone: Any = nn.Sequential(nn.Conv2d(3, 8, 5, 4), nn.ReLU())
    backbone.out_channels = 8
    detection = torchvision.models.detection
    anchors = detection.rpn.AnchorGenerator(((16, 32),), ((1.0, 2.0),))
    options = {"rpn_anchor_generator": anchors, "rpn_post_nms_top_n_test": 20, "box_detections_per_img": 5}
    model = Calling(lambda x, inner: inner(x)[0], detection.FasterRCNN(backbone, 3, 64, 64, **options))
    return export(folder, model, [pictures(n, 1, 64) for n in (1, 2)])


class Calibration(quantization.CalibrationDataReader):  # type: ignore[misc]
    def __init__(self) -> None:
        self.samples = ({"input": pictures(seed, 1, 32)} for seed in range(4))

    def get_next(self) -> Any:
        return next(self.samples, None)


def quantised(form: str, folder: Path) -> Case:
    """A network as ONNX Runtime's own quantiser leaves it."""
    layers = [nn.Conv2d(3, 8, 3, 2), nn.ReLU(), nn.Conv2d(8, 8, 3, 2, 1, groups=8), nn.MaxPool2d(2), nn.Flatten(2)]
    case = export(folder, nn.Sequential(*layers, nn.Linear(16, 5, False)), [pictures(n, n, 32) for n in (1, 2)])
    if form == "dynamic":
        quantization.quantize_dynamic(case.model, case.model, weight_type=quantization.QuantType.QUInt8)
    else:
        options = {"per_channel": True, "reduce_range": True, "activation_type": quantization.QuantType.QUInt8}
        quantization.quantize_static(case.model, case.model, Calibration(), quantization.QuantFormat[form], **options)
    return record(case.model, [run.inputs for run in case.runs])


def encoder() -> Any:
    return nn.TransformerEncoderLayer(8, 2, 16, activation="gelu", batch_first=True)


MODELS: dict[str, Callable[[Path], Case]] = {
    **{f"torch_{name}": partial(traced, *form) for name, form in FUNCTIONS.items()},
    **{f"torch_{kind}": partial(language_model, kind, export, 14) for kind in ("bert", "deberta-v2")},
    **{f"torch_quantised_{form.lower()}": partial(quantised, form) for form in ("QDQ", "QOperator", "dynamic")},
    
    "torch_conv3d": lambda folder: export(folder, nn.Sequential(nn.ConvTranspose3d(2, 3, 3, 2, 1), nn.InstanceNorm3d(3), nn.Conv3d(3, 2, 3)), [normal(n, n, 2, 3, 4, 3) for n in (1, 2)]),
    "torch_swin": partial(vision_model, "swin_tiny_patch4_window7_224", 64, img_size=64, window_size=4, embed_dim=12, depths=(2, 2), num_heads=(2, 2)),
    "torch_mobilevit": partial(vision_model, "mobilevit_xxs", 64),
    "torch_two_stage_detector": two_stage_detector,
    "torch_captured_gpt2": partial(language_model, "gpt2", captured, 23),
    "torch_captured_llama": partial(language_model, "llama", captured, 20),
    "torch_captured_encoder": lambda folder: captured(folder, Calling(lambda x, inner: inner(x), encoder()), [normal(n, n, 3 * n, 8) for n in (2, 3)], 18),
    "torch_captured_detector": lambda folder: captured(folder, Detector(), [pictures(n, n, 32) for n in (2, 3)], 20),
    "torch_captured_embedding_bag": lambda folder: captured(folder, Calling(lambda x, bag: bag(ids(x)[:, 0, :, 0]), nn.EmbeddingBag(4, 3)), images(), 20),
    "torch_captured_fourier": lambda folder: captured(folder, Calling(lambda x: torch.fft.irfft(torch.fft.rfft(x) * 2) + torch.fft.fft2(x.reshape(-1, 4, 8)).real.sum()), images(), 20),
}  # fmt: skip


def build(name: str, folder: Path) -> Case:
    torch.manual_seed(0)
    return MODELS[name](folder)
