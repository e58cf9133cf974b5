"""Converts a case with gust-ml, and runs the result in the real LiteRT interpreter."""

from __future__ import annotations

import os
import subprocess
import sys
from pathlib import Path
from typing import Any

import numpy as np
from ai_edge_litert.interpreter import Interpreter

from cases import Array, Case, Run, Tensors

TOLERANCE = 1e-4


class Refused(Exception):
    """gust-ml declined the model, with this message."""


def gust_ml(*arguments: str | Path) -> subprocess.CompletedProcess[str]:
    """Runs the executable that GUST_ML names. A crash is a failure of its own, not a refusal."""
    done = subprocess.run([os.environ["GUST_ML"], *arguments], capture_output=True, text=True, timeout=300, check=False)
    assert done.returncode in (0, 1), done.stderr
    if done.returncode == 1:
        raise Refused(done.stderr.strip())
    return done


def convert(case: Case, *options: str | Path, name: str = "gust.tflite") -> Path:
    output = case.model.parent / name
    gust_ml("convert", case.model, "-o", output, *case.options, *options)
    return output


def load(path: Path) -> Any:
    return Interpreter(model_path=str(path), num_threads=1)


def invoke(interpreter: Any, run: Run) -> Tensors:
    runner = interpreter.get_signature_runner(run.signature)
    try:
        return dict(runner(**run.inputs))
    except ValueError as error:
        # The Python interface cannot fetch an empty tensor that has no memory, so the outputs are read one by one.
        if "Invalid tensor size" not in str(error):
            raise
    return {
        name: interpreter.get_tensor(found["index"])
        if found["shape"].all()
        else np.empty(found["shape"], found["dtype"])
        for name, found in runner.get_output_details().items()
    }


def difference(expected: Array, actual: Array) -> float:
    """The largest difference as a fraction of the output's scale. Anything but floats must be equal."""
    assert (actual.dtype, actual.shape) == (expected.dtype, expected.shape), f"{actual.dtype}{actual.shape}"
    if expected.dtype.kind not in "fc":
        return 0.0 if np.array_equal(expected, actual) else np.inf
    finite = np.isfinite(expected)
    if not np.array_equal(expected[~finite], actual[~finite], equal_nan=True):
        return np.inf
    scale = max(float(np.abs(expected[finite]).max(initial=0)), 1e-6)
    return float(np.nan_to_num(np.abs(expected[finite] - actual[finite]).max(initial=0) / scale, nan=np.inf))


def worst_difference(case: Case, path: Path) -> float:
    interpreter, worst = load(path), 0.0
    for run in case.runs:
        outputs = invoke(interpreter, run)
        assert outputs.keys() == run.outputs.keys(), f"the outputs are {list(outputs)}"
        worst = max([worst, *(difference(run.outputs[name], outputs[name]) for name in outputs)])
    return worst


def report(name: str, case: Case) -> bool:
    """Prints one line on a case, and says whether it passed."""
    try:
        path = convert(case)
        worst = worst_difference(case, path)
        ops = next(line for line in gust_ml("inspect", path).stdout.splitlines() if line.endswith(" ops"))
    except (Refused, AssertionError, RuntimeError, ValueError) as error:
        print(f"FAIL {name}: {error}", flush=True)
        return False
    print(f"{'ok  ' if worst <= TOLERANCE else 'FAIL'} {name:24} {worst:8.1e} {ops:>9}", flush=True)
    return worst <= TOLERANCE


def finish(results: list[bool], skipped: int = 0) -> None:
    print(f"{sum(results)} passed, {len(results) - sum(results)} failed, {skipped} skipped")
    sys.exit(0 if results and all(results) else 1)
