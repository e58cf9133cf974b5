"""usage: zoo.py FOLDER [GROUP | NAME]... Builds the models that FOLDER lacks, and judges their conversions."""

from __future__ import annotations

import importlib
import shutil
import sys
from pathlib import Path

from cases import Case
from judge import finish, report

# The module that builds the models whose names start with each prefix.
MODULES = {
    "onnx_": "zoo_onnx",
    "torch_": "forms_torch",
    "tf_": "forms_tensorflow",
    "published_": "zoo_published",
    "": "zoo_tensorflow",
}
# The tables of models that each group stands for.
GROUPS = {
    "small": [("zoo_tensorflow", "SMALL"), ("forms_tensorflow", "MODELS")],
    "models": [("zoo_tensorflow", "SMALL"), ("zoo_tensorflow", "LARGE"), ("zoo_onnx", "MODELS")],
    "forms": [("forms_tensorflow", "MODELS"), ("forms_torch", "MODELS")],
    "published": [("zoo_published", "MODELS")],
}


def case(root: Path, name: str) -> Case:
    """A model of the zoo, built on first use. The frameworks are slow to import, so only then."""
    folder = root / name
    if not Case.exists(folder):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        module = next(module for prefix, module in MODULES.items() if name.startswith(prefix))
        importlib.import_module(module).build(name, folder).save()
    return Case.load(folder)


def members(name: str) -> list[str]:
    if name not in GROUPS:
        return [name]
    return [model for module, table in GROUPS[name] for model in getattr(importlib.import_module(module), table)]


if __name__ == "__main__":
    names = [model for name in sys.argv[2:] or ["models", "forms", "published"] for model in members(name)]
    finish([report(name, case(Path(sys.argv[1]), name)) for name in names])
