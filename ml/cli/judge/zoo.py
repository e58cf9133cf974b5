"""usage: zoo.py FOLDER [small | NAME...]. Builds the models that FOLDER lacks, and judges their conversions."""

from __future__ import annotations

import importlib
import shutil
import sys
from pathlib import Path

from cases import Case
from judge import finish, report


def case(root: Path, name: str) -> Case:
    """A model of the zoo, built on first use. The frameworks are slow to import, so only then."""
    folder = root / name
    if not Case.exists(folder):
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        importlib.import_module("zoo_onnx" if name.startswith("onnx_") else "zoo_tensorflow").build(name, folder).save()
    return Case.load(folder)


def main(root: Path, names: list[str]) -> None:
    if names in ([], ["small"]):
        tensorflow = importlib.import_module("zoo_tensorflow")
        names = [
            *tensorflow.SMALL,
            *([] if names else [*tensorflow.LARGE, *importlib.import_module("zoo_onnx").MODELS]),
        ]
    finish([report(name, case(root, name)) for name in names])


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
