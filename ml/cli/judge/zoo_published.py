"""Published models of text, speech and vision with their trained weights, as their users export them."""

from __future__ import annotations

import shutil
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import hf_hub_download
from torch import nn

from cases import Case, Tensors, normal, tokens
from zoo_onnx import export_named, pictures, record


class Positional(nn.Module):
    """A model of `transformers` that takes its inputs in order, and gives some of its outputs."""

    def __init__(self, model: Any, inputs: list[str], outputs: list[str]) -> None:
        super().__init__()
        self.model, self.inputs, self.outputs = model, inputs, outputs
        model.config.use_cache = False

    def forward(self, *inputs: Any) -> Any:
        results = self.model(**dict(zip(self.inputs, inputs, strict=True)))
        return tuple(results[name] for name in self.outputs)


def text(batch: int, length: int) -> Tensors:
    mask = np.ones((batch, length), np.int64)
    mask[-1, -2:] = 0
    return {"input_ids": tokens(batch, 20000, batch, length).astype(np.int64), "attention_mask": mask}


def prompt(batch: int) -> Tensors:
    return {f"decoder_{name}": x for name, x in text(batch, batch + 3).items()}


def pretrained(
    kind: str, name: str, sample: Callable[[int], Tensors], outputs: list[str], captured: bool, folder: Path
) -> Case:
    samples = [sample(2), sample(3)]
    model = Positional(getattr(transformers, kind).from_pretrained(name), list(samples[0]), outputs)
    return export_named(folder, model, samples, 18, captured)


def piper(folder: Path) -> Case:
    """Speech synthesis. With both scales of noise at zero, its random ops have no effect."""
    source = hf_hub_download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    shutil.copyfile(source, folder / "model.onnx")
    scales = np.array([0, 1, 0], np.float32)
    phonemes = [tokens(length, 60, 1, length).astype(np.int64) for length in (9, 14)]
    samples = [{"input": x, "input_lengths": np.array([x.size]), "scales": scales} for x in phonemes]
    return record(folder / "model.onnx", samples)


# The class, the name, the inputs for a size of batch, and the outputs.
PRETRAINED: dict[str, tuple[str, str, Callable[[int], Tensors], list[str]]] = {
    "distilgpt2": ("AutoModelForCausalLM", "distilbert/distilgpt2", lambda n: text(n, 4 * n), ["logits"]),
    "t5": ("AutoModelForSeq2SeqLM", "google-t5/t5-small", lambda n: text(n, 4 * n) | prompt(n), ["logits"]),
    "whisper": ("AutoModelForSpeechSeq2Seq", "openai/whisper-tiny", lambda n: {"input_features": normal(n, n, 80, 3000) / 4} | prompt(n), ["logits"]),
    "wav2vec2": ("AutoModelForCTC", "facebook/wav2vec2-base-960h", lambda n: {"input_values": normal(n, n, 2000 * n)}, ["logits"]),
    "dinov2": ("AutoModel", "facebook/dinov2-small", lambda n: {"pixel_values": pictures(n, n, 112 * (n - 1))}, ["last_hidden_state"]),
    "detr": ("AutoModelForObjectDetection", "facebook/detr-resnet-50", lambda n: {"pixel_values": pictures(n, n, 48 * n)}, ["logits", "pred_boxes"]),
}  # fmt: skip

MODELS: dict[str, Callable[[Path], Case]] = {
    **{f"published_{name}": partial(pretrained, *row, False) for name, row in PRETRAINED.items()},
    # PyTorch's newer exporter fails on T5.
    **{
        f"published_{name}_captured": partial(pretrained, *row, True)
        for name, row in PRETRAINED.items()
        if name != "t5"
    },
    "published_piper": piper,
}


def build(name: str, folder: Path) -> Case:
    torch.manual_seed(0)
    return MODELS[name](folder)
