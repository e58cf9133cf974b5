"""usage: int8.py FOLDER [NAME...]. Compares int8 error with that of TensorFlow's converter, on the same samples."""

from __future__ import annotations

import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

import zoo
from cases import Array, Case, Tensors, images, normal, tokens
from judge import convert, finish, load

CALIBRATION, TRIALS = range(100, 132), range(200, 328)

# For each model, the inputs of one call from a seed.
SAMPLES: dict[str, Callable[[int], Tensors]] = {
    "mobilenet_v2": lambda seed: {"image": images(seed, 1, 224)},
    "mobilenet_v3": lambda seed: {"image": 100 * images(seed, 1, 224)},
    "atrous_segmenter": lambda seed: {"image": images(seed, 1, 64)},
    "efficientnet_b0": lambda seed: {"image": 100 * images(seed, 1, 224)},
    "convnext_tiny": lambda seed: {"image": 100 * images(seed, 1, 64)},
    "unet": lambda seed: {"image": images(seed, 1, 32)},
    "single_shot_detector": lambda seed: {"image": images(seed, 1, 64)},
    "transformer": lambda seed: {"ids": tokens(seed, 100, 1, 16)},
    "vision_transformer": lambda seed: {"image": images(seed, 1, 32)},
    "unrolled_lstm": lambda seed: {"sequence": normal(seed, 1, 12, 16)},
    "unrolled_gru": lambda seed: {"sequence": normal(seed, 1, 12, 16)},
}


def by_tensorflow(case: Case, samples: list[Tensors]) -> Path:
    """The conversion is kept. It has the shapes of the samples, since TensorFlow refuses some dynamic ones."""
    path = case.model.parent / "tensorflow_int8.tflite"
    if not path.exists():
        import tensorflow as tf
        from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

        loaded = tf.saved_model.load(str(case.model))
        specs = {name: tf.TensorSpec(x.shape, x.dtype, name) for name, x in samples[0].items()}
        call = tf.function(lambda **inputs: loaded.signatures["serving_default"](**inputs))
        frozen = convert_variables_to_constants_v2(call.get_concrete_function(**specs))
        converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: (list(sample.values()) for sample in samples)
        path.write_bytes(converter.convert())
    return path


def outputs(path: Path, samples: list[Tensors]) -> Array:
    interpreter, results = load(path), []
    (source,), (result,) = interpreter.get_input_details(), interpreter.get_output_details()
    interpreter.resize_tensor_input(source["index"], samples[0][source["name"]].shape)
    interpreter.allocate_tensors()
    for sample in samples:
        interpreter.set_tensor(source["index"], sample[source["name"]])
        interpreter.invoke()
        results.append(interpreter.get_tensor(result["index"]))
    return np.array(results)


def is_no_worse(name: str, case: Case) -> bool:
    """The error is the root-mean-square one over that of the float output, on samples that calibration did not see."""
    calibration, trials = ([SAMPLES[name](seed) for seed in seeds] for seeds in (CALIBRATION, TRIALS))
    data = case.model.parent / "calibration.npz"
    arrays: dict[str, Any] = {key: np.concatenate([sample[key] for sample in calibration]) for key in calibration[0]}
    np.savez(data, **arrays)
    paths = [
        convert(case, "--quantize", "int8", "--calibration", data, name="int8.tflite"),
        by_tensorflow(case, calibration),
    ]
    exact = outputs(convert(case), trials)
    ours, theirs = (float(np.linalg.norm(outputs(path, trials) - exact) / np.linalg.norm(exact)) for path in paths)
    print(f"| {name} | {ours:.4f} | {theirs:.4f} |", flush=True)
    return ours <= theirs


if __name__ == "__main__":
    finish([is_no_worse(name, zoo.case(Path(sys.argv[1]), name)) for name in sys.argv[2:] or SAMPLES])
