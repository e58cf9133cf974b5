"""A case is a folder: a source model, and runs of it by the source's own framework."""

from __future__ import annotations

import json
import pickle
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

import numpy as np

Array: TypeAlias = np.ndarray[Any, Any]
Tensors: TypeAlias = dict[str, Array]


@dataclass
class Run:
    """One call of one signature."""

    inputs: Tensors
    outputs: Tensors
    signature: str = "serving_default"


@dataclass
class Case:
    """A model, the options that convert it, and what it must compute."""

    model: Path
    runs: list[Run]
    options: list[str] = field(default_factory=list)

    def save(self) -> None:
        folder = self.model.parent
        (folder / "runs.pickle").write_bytes(pickle.dumps([vars(run) for run in self.runs]))
        (folder / "case.json").write_text(json.dumps({"model": self.model.name, "options": self.options}))

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / "case.json").exists()

    @staticmethod
    def load(folder: Path) -> Case:
        described = json.loads((folder / "case.json").read_text())
        runs = [Run(**run) for run in pickle.loads((folder / "runs.pickle").read_bytes())]
        return Case(folder / described["model"], runs, described["options"])


def normal(seed: int, *shape: int) -> Array:
    """Seeded float32 noise."""
    return np.random.default_rng(seed).standard_normal(shape).astype(np.float32)


def images(seed: int, batch: int, size: int) -> Array:
    """Seeded NHWC pictures with structure at several scales, so that each gives a different output."""
    layers = [normal(seed * 7 + k, batch, k, k, 3).repeat(size // k, 1).repeat(size // k, 2) for k in (1, 4, 16, size)]
    return np.asarray(sum(layers) / 2, np.float32)


def tokens(seed: int, vocabulary: int, *shape: int) -> Array:
    """Seeded token ids, none of them the padding id."""
    return np.random.default_rng(seed).integers(1, vocabulary, shape).astype(np.int32)
