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

CALIBRATION, TRIALS = range(100, 132), range(200, 232)

# For each model, the inputs of one call from a seed.
SAMPLES: dict[str, Callable[[int], Tensors]] = {
    "mobilenet_v2": lambda seed: {"image": images(seed, 1, 224)},
    "mobilenet_v3": lambda seed: {"image": 100 * images(seed, 1, 224)},
    "atrous_segmenter": lambda seed: {"image": images(seed, 1, 64)},
    "unet": lambda seed: {"image": images(seed, 1, 32)},
    "single_shot_detector": lambda seed: {"image": images(seed, 1, 64)},
    "transformer": lambda seed: {"ids": tokens(seed, 100, 1, 16)},
    "vision_transformer": lambda seed: {"image": images(seed, 1, 32)},
    "lstm": lambda seed: {"sequence": normal(seed, 1, 10, 6)},
    "gru": lambda seed: {"sequence": normal(seed, 1, 10, 6)},
    "sequence_to_sequence": lambda seed: {"source": tokens(seed, 40, 1, 8), "target": tokens(seed + 99, 40, 1, 5)},
}


def by_tensorflow(case: Case, samples: list[Tensors]) -> Path:
    """Its conversion is kept. It gets static shapes, without which it refuses recurrent layers."""
    path = case.model.parent / "tensorflow_int8.tflite"
    if not path.exists():
        import tensorflow as tf
        from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

        loaded = tf.saved_model.load(str(case.model))
        specs = {name: tf.TensorSpec(x.shape, x.dtype, name) for name, x in samples[0].items()}
        call = tf.function(lambda *inputs: loaded.serve(list(inputs) if len(inputs) > 1 else inputs[0]))
        frozen = convert_variables_to_constants_v2(call.get_concrete_function(*specs.values()), False)
        converter = tf.lite.TFLiteConverter.from_concrete_functions([frozen])
        converter.optimizations = [tf.lite.Optimize.DEFAULT]
        converter.representative_dataset = lambda: (list(sample.values()) for sample in samples)
        path.write_bytes(converter.convert())
    return path


def outputs(path: Path, samples: list[Tensors]) -> Array:
    interpreter = load(path)
    results = []
    for sample in samples:
        for found in interpreter.get_input_details():
            interpreter.resize_tensor_input(found["index"], sample[found["name"]].shape)
        interpreter.allocate_tensors()
        for found in interpreter.get_input_details():
            interpreter.set_tensor(found["index"], sample[found["name"]])
        interpreter.reset_all_variables()
        interpreter.invoke()
        results.append(interpreter.get_tensor(interpreter.get_output_details()[0]["index"]))
    return np.array(results)


def is_no_worse(name: str, case: Case) -> bool:
    """The error is the root-mean-square one over that of the float output, on samples that calibration did not see."""
    calibration, trials = ([SAMPLES[name](seed) for seed in seeds] for seeds in (CALIBRATION, TRIALS))
    data = case.model.parent / "calibration.npz"
    arrays: dict[str, Any] = {key: np.concatenate([sample[key] for sample in calibration]) for key in calibration[0]}
    np.savez(data, **arrays)
    paths = [convert(case, "--quantize", "int8", "--calibration", data, name="int8.tflite"), by_tensorflow(case, calibration)]
    exact = outputs(convert(case), trials)
    ours, theirs = (float(np.linalg.norm(outputs(path, trials) - exact) / np.linalg.norm(exact)) for path in paths)
    print(f"| {name} | {ours:.4f} | {theirs:.4f} |", flush=True)
    return ours <= theirs


if __name__ == "__main__":
    finish([is_no_worse(name, zoo.case(Path(sys.argv[1]), name)) for name in sys.argv[2:] or SAMPLES])
