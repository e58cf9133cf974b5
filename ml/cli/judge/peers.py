"""usage: peers.py FOLDER [NAME...]. Measures gust-ml beside TensorFlow's converter and, if ONNX2TF names it, onnx2tf."""

from __future__ import annotations

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import zoo
from cases import Case, Run
from judge import gust_ml, load

TENSORFLOW = """
import sys, time, tensorflow as tf
converter = tf.lite.TFLiteConverter.from_saved_model(sys.argv[1], signature_keys=["serving_default"])
start = time.perf_counter()
model = converter.convert()
open(sys.argv[2], "wb").write(model)
print(time.perf_counter() - start)
"""


def measure(*command: str | Path) -> tuple[float, float, str]:
    """The wall seconds, the peak megabytes and the last line printed. A small parent keeps the peak honest."""
    parent = (
        "import resource, subprocess, sys, time; start = time.perf_counter(); subprocess.run(sys.argv[1:], check=True);"
        "print(time.perf_counter() - start, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024e-6)"
    )
    done = subprocess.run([sys.executable, "-S", "-c", parent, *command], capture_output=True, text=True, check=False)
    assert done.returncode == 0, done.stderr
    *printed, figures = ["", *done.stdout.splitlines()]
    return float(figures.split()[0]), float(figures.split()[1]), printed[-1]


def inference_ratio(ours: Path, theirs: Path, run: Run) -> float:
    """The ratio of the best of 15 interleaved runs, on one thread."""
    interpreters, best = [load(ours), load(theirs)], [np.inf, np.inf]
    runners = [interpreter.get_signature_runner(run.signature) for interpreter in interpreters]
    for _ in range(15):
        for index, runner in enumerate(runners):
            start = time.perf_counter()
            runner(**run.inputs)
            best[index] = min(best[index], time.perf_counter() - start)
    return best[0] / best[1]


def op_count(path: Path) -> str:
    return next(line for line in gust_ml("inspect", path).stdout.splitlines() if line.endswith(" ops")).split()[0]


def speed(name: str, case: Case) -> None:
    ours, theirs = case.model.parent / "gust.tflite", case.model.parent / "peer.tflite"
    seconds, peak, _ = sorted(measure(os.environ["GUST_ML"], "convert", case.model, "-o", ours) for _ in range(7))[3]
    if name.startswith("onnx_"):
        theirs = case.model.parent / "peer" / "model_float32.tflite"
        whole, peer_peak, _ = measure(os.environ["ONNX2TF"], "-i", case.model, "-o", theirs.parent)
        alone, inference = "-", f"{inference_ratio(ours, theirs, case.runs[0]):.2f}"
    else:
        whole, peer_peak, printed = measure(sys.executable, "-c", TENSORFLOW, case.model, theirs)
        alone, inference = f"{float(printed) / seconds:.0f}x", f"{inference_ratio(ours, theirs, case.runs[0]):.2f}"
    print(
        f"| {name} | {ours.stat().st_size / 1e6:.0f} MB | {seconds:.3f} s | {whole:.1f} s | {whole / seconds:.0f}x | {alone} "
        f"| {peak:.0f} / {peer_peak:.0f} MB | {op_count(ours)} / {op_count(theirs)} | {inference} |",
        flush=True,
    )


def main(root: Path, names: list[str]) -> None:
    default = ["mobilenet_v2", "resnet50", "efficientnet_b0", *(["onnx_minilm"] if "ONNX2TF" in os.environ else [])]
    for name in names or default:
        speed(name, zoo.case(root, name))


if __name__ == "__main__":
    main(Path(sys.argv[1]), sys.argv[2:])
