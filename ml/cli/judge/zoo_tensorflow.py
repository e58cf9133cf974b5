"""The TensorFlow half of the zoo: Keras models and plain functions, with seeded weights."""

from __future__ import annotations

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import keras
import numpy as np
import tensorflow as tf
from keras import layers
from tensorflow.python.framework.convert_to_constants import convert_variables_to_constants_v2

from cases import Array, Case, Run, Tensors, images, normal, tokens


def record(path: Path, calls: list[tuple[str, Tensors]]) -> Case:
    """Runs the signatures of the model as it was saved, in order."""
    loaded = tf.saved_model.load(str(path))
    runs = []
    for signature, inputs in calls:
        outputs = loaded.signatures[signature](**{name: tf.constant(value) for name, value in inputs.items()})
        runs.append(Run(inputs, {name: np.asarray(value.numpy()) for name, value in outputs.items()}, signature))
    return Case(path, runs)


def export(folder: Path, model: Any, *samples: list[Array]) -> Case:
    """Saves a Keras model, after giving its zero biases values that a wrong fusion would disturb."""
    for seed, weight in enumerate(model.weights):
        if weight.name in ("bias", "beta"):
            weight.assign(weight + 0.1 * normal(seed, *weight.shape))
    model(samples[0] if len(samples[0]) > 1 else samples[0][0])
    model.export(str(folder / "model"), verbose=False)
    names = [tensor.name for tensor in model.inputs]
    return record(folder / "model", [("serving_default", dict(zip(names, sample, strict=True))) for sample in samples])


def settle_batch_norms(model: Any, batch: Array) -> None:
    """Without real statistics, activations of an untrained network vanish and every input gives one output."""
    for layer in model.layers:
        if isinstance(layer, layers.BatchNormalization):
            layer.momentum = 0.0
    model(batch, training=True)


def application(name: str, size: int, folder: Path, gain: float = 1.0) -> Case:
    source = keras.Input((size, size, 3), name="image")
    model = getattr(keras.applications, name)(weights=None, input_tensor=source, classifier_activation=None)
    for layer in model.layers:
        # Positive offsets keep a deep untrained network out of the chaotic regime, where rounding decides the output.
        if isinstance(layer, layers.BatchNormalization):
            layer.beta.assign(layer.beta + 0.5)
    settle_batch_norms(model, gain * images(0, 8, size))
    case = export(folder, model, [gain * images(1, 1, size)], [gain * images(2, 2, size)])
    (pair,) = case.runs[1].outputs.values()
    assert np.abs(pair[0] - pair[1]).max() > 0.01 * np.abs(pair).max(), "the output hardly varies with the input"
    return case


def unet(folder: Path) -> Case:
    source = x = keras.Input((None, None, 3), name="image")
    skips = []
    for width in (8, 16):
        x = layers.ReLU()(layers.BatchNormalization()(layers.Conv2D(width, 3, padding="same")(x)))
        skips.append(x)
        x = layers.MaxPooling2D()(x)
    x = layers.Conv2DTranspose(16, 3, strides=2, padding="same", activation="relu")(x)
    x = layers.UpSampling2D()(layers.Conv2D(8, 3, padding="same")(layers.Concatenate()([x, skips[1]])))
    model = keras.Model(source, layers.Conv2D(4, 1, activation="softmax")(layers.Concatenate()([x, skips[0]])))
    settle_batch_norms(model, images(0, 4, 32))
    return export(folder, model, [images(1, 1, 32)], [images(2, 2, 48)])


def atrous_segmenter(folder: Path) -> Case:
    source = keras.Input((64, 64, 3), name="image")
    x = layers.Conv2D(16, 3, strides=2, padding="same", activation="hard_swish")(source)
    branches = [layers.Conv2D(8, 3, padding="same", dilation_rate=rate, activation="relu")(x) for rate in (1, 3, 6)]
    branches.append(layers.SeparableConv2D(8, 3, padding="same", dilation_rate=2, activation="gelu")(x))
    x = layers.PReLU(keras.initializers.Constant(0.2), shared_axes=[1, 2])(layers.Concatenate()(branches))
    x = layers.UpSampling2D(interpolation="bilinear")(layers.Conv2D(5, 1)(x))
    return export(folder, keras.Model(source, x), [images(1, 1, 64)], [images(2, 3, 64)])


def recurrent(make: Callable[[], list[Any]], steps: int | None, folder: Path) -> Case:
    source = x = keras.Input((steps, 6), name="sequence")
    for layer in make():
        x = layer(x)
    model = keras.Model(source, layers.Dense(4)(x))
    return export(folder, model, [normal(1, 1, steps or 5, 6)], [normal(2, 3, steps or 9, 6)])


def unrolled(kind: Any, folder: Path) -> Case:
    """A recurrent network in the form that TensorFlow's converter takes."""
    source = keras.Input((12, 16), name="sequence")
    x = kind(32, unroll=True)(layers.Dense(32, "relu")(source))
    return export(folder, keras.Model(source, layers.Dense(8)(x)), [normal(1, 2, 12, 16)])


def masked_text(folder: Path) -> Case:
    source = keras.Input((None,), dtype="int32", name="ids")
    x = layers.Bidirectional(layers.LSTM(12))(layers.Embedding(50, 8, mask_zero=True)(source))
    padded = tokens(2, 50, 3, 7)
    padded[1, 4:] = 0
    return export(folder, keras.Model(source, layers.Dense(3)(x)), [tokens(1, 50, 1, 5)], [padded])


def sequence_to_sequence(folder: Path) -> Case:
    source, target = (keras.Input((None,), dtype="int32", name=name) for name in ("source", "target"))
    memory, state = layers.GRU(16, return_sequences=True, return_state=True)(layers.Embedding(40, 8)(source))
    decoded = layers.GRU(16, return_sequences=True)(layers.Embedding(40, 8)(target), initial_state=state)
    logits = layers.Dense(40)(layers.Concatenate()([decoded, layers.Attention()([decoded, memory])]))
    samples = [[tokens(batch, 40, batch, 6 + batch), tokens(9, 40, batch, 4)] for batch in (1, 2)]
    return export(folder, keras.Model([source, target], logits), *samples)


def transformer(folder: Path) -> Case:
    source = keras.Input((None,), dtype="int32", name="ids")
    x = layers.Embedding(100, 64)(source)
    for causal in (False, True):
        x = layers.LayerNormalization()(x + layers.MultiHeadAttention(4, 16)(x, x, use_causal_mask=causal))
        x = layers.LayerNormalization()(x + layers.Dense(64)(layers.Dense(128, activation="gelu")(x)))
    model = keras.Model(source, layers.Dense(10)(layers.GlobalAveragePooling1D()(x)))
    return export(folder, model, [tokens(1, 100, 1, 12)], [tokens(2, 100, 3, 7)])


def vision_transformer(folder: Path) -> Case:
    source = keras.Input((32, 32, 3), name="image")
    x = layers.Reshape((64, 48))(layers.Conv2D(48, 4, strides=4)(source))
    for _ in range(3):
        normalized = layers.LayerNormalization()(x)
        x = x + layers.MultiHeadAttention(3, 16)(normalized, normalized)
        x = x + layers.Dense(48)(layers.Dense(96, activation="gelu")(layers.LayerNormalization()(x)))
    model = keras.Model(source, layers.Dense(10)(layers.GlobalAveragePooling1D()(layers.LayerNormalization()(x))))
    return export(folder, model, [images(1, 1, 32)], [images(2, 2, 32)])


def single_shot_detector(folder: Path) -> Case:
    source = x = keras.Input((64, 64, 3), name="image")
    levels = []
    for width in (16, 32, 48, 64):
        x = layers.SeparableConv2D(width, 3, 2, "same")(x)
        x = layers.Activation("silu")(layers.BatchNormalization()(x))
        levels.append(x)
    levels[2] = levels[2] + layers.UpSampling2D()(layers.Conv2D(48, 1)(levels[3]))
    cells = layers.Concatenate(1)(
        [layers.Reshape((-1, 9))(layers.Conv2D(18, 3, padding="same")(x)) for x in levels[2:]]
    )
    parts = [keras.ops.tanh(cells[..., :2]), keras.ops.exp(cells[..., 2:4] * 0.2), keras.ops.sigmoid(cells[..., 4:])]
    model = keras.Model(source, layers.Concatenate()(parts))
    settle_batch_norms(model, images(0, 8, 64))
    return export(folder, model, [images(1, 1, 64)], [images(2, 2, 64)])


def video(folder: Path) -> Case:
    source = keras.Input((6, 12, 12, 3), name="clip")
    x = layers.ConvLSTM2D(4, 3, padding="same")(layers.Conv3D(4, 3, padding="same", activation="relu")(source))
    model = keras.Model(source, layers.Dense(5)(layers.Flatten()(layers.AveragePooling2D(2)(x))))
    return export(folder, model, [normal(1, 1, 6, 12, 12, 3)], [normal(2, 2, 6, 12, 12, 3)])


def functions(folder: Path, module: Any, calls: list[tuple[Any, Tensors]], dynamic: int = 1) -> Case:
    """Saves Python functions as signatures; the first `dynamic` axes of each input are left open."""
    signatures = {}
    for function, inputs in calls:
        shapes = {name: [None if i < dynamic else n for i, n in enumerate(x.shape)] for name, x in inputs.items()}
        specs = [tf.TensorSpec(shapes[name], x.dtype, name) for name, x in inputs.items()]
        signatures[function.__name__] = tf.function(function, input_signature=specs)
    module.functions = signatures
    tf.saved_model.save(module, str(folder / "model"), signatures)
    return record(folder / "model", [(function.__name__, inputs) for function, inputs in calls])


def keyword_spotter(folder: Path) -> Case:
    module = tf.Module()
    module.kernel = tf.Variable(normal(0, 3, 20, 8))

    def spot(wave: Any) -> dict[str, Any]:
        spectrum = tf.abs(tf.signal.stft(wave, frame_length=200, frame_step=80, fft_length=256))
        mel = tf.math.log(spectrum @ tf.signal.linear_to_mel_weight_matrix(20, 129) + 1e-3)
        return {"scores": tf.reduce_max(tf.nn.conv1d(mel, module.kernel, 2, "SAME"), 1), "mel": mel}

    return functions(folder, module, [(spot, {"wave": normal(seed, seed, 2000)}) for seed in (1, 2)])


def detector(folder: Path) -> Case:
    module = tf.Module()
    module.kernel = tf.Variable(0.1 * normal(0, 8, 8, 3, 5))

    def detect(image: Any) -> dict[str, Any]:
        cells = tf.reshape(tf.nn.conv2d(tf.image.resize(image[None], (64, 64)), module.kernel, 8, "VALID"), (-1, 5))
        centres, sizes, logits = tf.split(cells, [2, 2, 1], -1)
        boxes = tf.concat([centres - tf.exp(sizes), centres + tf.exp(sizes)], -1)
        scores, order = tf.math.top_k(tf.sigmoid(logits[:, 0]), 30)
        kept = tf.image.non_max_suppression(tf.gather(boxes, order), scores, 10, 0.3, 0.6)
        return {"boxes": tf.gather(boxes, tf.gather(order, kept)), "scores": tf.gather(scores, kept)}

    return functions(folder, module, [(detect, {"image": images(n, 1, n)[0]}) for n in (48, 80)], dynamic=2)


def control_flow(folder: Path) -> Case:
    module = tf.Module()
    module.weights = tf.Variable(normal(0, 4, 4))

    def branch(x: Any) -> dict[str, Any]:
        return {"y": tf.cond(tf.reduce_sum(x) > 0, lambda: x @ module.weights, lambda: tf.tanh(x))}

    def grow(x: Any) -> dict[str, Any]:
        def step(count: Any, y: Any) -> tuple[Any, Any]:
            return count + 1, tf.cond(count % 2 == 0, lambda: y * 1.5, lambda: y + tf.abs(y @ module.weights))

        count, y = tf.while_loop(lambda _, y: tf.norm(y) < 100, step, (0, x))
        return {"steps": count, "y": y, "sums": tf.scan(lambda total, row: total * 0.5 + row, x)}

    x = np.abs(normal(1, 3, 4))
    return functions(folder, module, [(branch, {"x": x}), (branch, {"x": -x[:2]}), (grow, {"x": x})])


def several_signatures(folder: Path) -> Case:
    module = tf.Module()
    module.basis = tf.Variable(normal(0, 32, 8))
    module.calls = tf.Variable(3.0)

    def encode(x: Any) -> dict[str, Any]:
        module.calls.assign_add(1.0)
        return {"code": tf.math.l2_normalize(x @ module.basis, -1)}

    def decode(code: Any) -> dict[str, Any]:
        return {"x": tf.matmul(code, module.basis, transpose_b=True), "calls": module.calls + 0.0}

    def bits(a: Any, b: Any) -> dict[str, Any]:
        mixed = tf.bitwise.bitwise_or(tf.bitwise.left_shift(a, 3), tf.bitwise.bitwise_and(tf.bitwise.invert(a), b))
        return {"hash": tf.bitwise.bitwise_xor(mixed, tf.bitwise.right_shift(b, 2)) % 97, "quotient": -a // b}

    encoding, decoding = (encode, {"x": normal(1, 2, 32)}), (decode, {"code": normal(2, 3, 8)})
    hashing = (bits, {"a": tokens(1, 9999, 5), "b": tokens(2, 999, 5)})
    return functions(folder, module, [decoding, encoding, encoding, decoding, hashing])


def bilinear_decoder(folder: Path) -> Case:
    taps = np.array([0.25, 0.75, 0.75, 0.25], np.float32)
    kernel = np.outer(taps, taps)[:, :, None, None] * np.eye(4, dtype=np.float32)

    def upsample(x: Any) -> dict[str, Any]:
        return {"y": tf.nn.conv2d_transpose(x, kernel, (1, 16, 12, 4), 2, "SAME")}

    return functions(folder, tf.Module(), [(upsample, {"x": normal(1, 1, 8, 6, 4)})], dynamic=0)


def frozen_graph(folder: Path) -> Case:
    def network(image: Any) -> Any:
        x = tf.nn.bias_add(tf.nn.conv2d(image, normal(0, 3, 3, 3, 8), 2, "SAME"), normal(1, 8))
        statistics = [normal(2, 8), normal(3, 8), normal(4, 8), np.abs(normal(5, 8)) + 1]
        x = tf.nn.relu6(tf.compat.v1.nn.fused_batch_norm(x, *statistics, is_training=False)[0])
        x = tf.nn.avg_pool2d(tf.nn.depthwise_conv2d(x, normal(6, 3, 3, 8, 2), [1] * 4, "VALID"), 3, 2, "SAME")
        return tf.nn.log_softmax(tf.reduce_mean(tf.nn.lrn(x), [1, 2]) @ normal(7, 16, 5))

    function = tf.function(network).get_concrete_function(tf.TensorSpec((None, 32, 32, 3), name="image"))
    graph = convert_variables_to_constants_v2(function).graph.as_graph_def()
    (folder / "model.pb").write_bytes(graph.SerializeToString())
    batches = [images(seed, seed, 32) for seed in (1, 2)]
    return Case(
        folder / "model.pb", [Run({"image": x}, {"Identity": function(tf.constant(x)).numpy()}) for x in batches]
    )


def quantisation_aware(folder: Path) -> Case:
    def fake(x: Any, low: float, high: float) -> Any:
        return tf.quantization.fake_quant_with_min_max_vars(x, low, high)

    def classify(image: Any) -> dict[str, Any]:
        kernel = tf.quantization.fake_quant_with_min_max_args(0.2 * normal(0, 3, 3, 3, 8), -1, 1, narrow_range=True)
        return {"y": fake(tf.nn.relu(tf.nn.conv2d(fake(image, -4.0, 4.0), kernel, 2, "SAME")), 0.0, 5.0)}

    return functions(folder, tf.Module(), [(classify, {"image": images(1, 1, 16)})])


def assorted_ops(folder: Path) -> Case:
    """The ops that the other models leave out, each as an output of its own."""

    def elementwise(x: Any) -> dict[str, Any]:
        names = "acos asin asinh atan atanh ceil cos cosh erf erfc expm1 floor log1p reciprocal rint sign sin sinh tan"
        results = {name: getattr(tf.math, name)(tf.tanh(x) * 0.9) for name in names.split()}
        results |= {name: getattr(tf.nn, name)(x) for name in ("elu", "selu", "softplus", "softsign", "leaky_relu")}
        pairs = "atan2 divide_no_nan floordiv floormod multiply_no_nan squared_difference greater_equal"
        return results | {name: getattr(tf.math, name)(x, x[:, :1] + 3) for name in pairs.split()}

    def moves(x: Any) -> dict[str, Any]:
        rows, at = tf.shape(x)[0], tf.argmax(x[0, 0, 0], output_type=tf.int32)
        results = [
            x[-1, ..., None, ::-2], x[1:, at], x[:, at - 4], x[: rows - 1, 1:-1:2], tf.slice(x, [0, at, 0, 1], [-1, 1, 2, -1]),
            tf.pad(x, [[0, 0], [1, 2], [2, 0], [0, 0]], "REFLECT"), tf.pad(x, [[1, 0]] * 4, "SYMMETRIC"),
            tf.pad(x, [[0, rows]] + [[0, 0]] * 3, constant_values=2), tf.tile(x, [2, 1, rows, 1]), tf.unstack(x, axis=2)[1],
            tf.nn.depth_to_space(x, 2), tf.nn.space_to_depth(x, 2), tf.space_to_batch(x, [2, 3], [[0, 0], [1, 1]]),
            tf.batch_to_space(tf.tile(x, [4, 1, 1, 1]), [2, 2], [[1, 0], [0, 2]]), tf.one_hot(tf.argmin(x, 1), 4, axis=1),
            tf.where(x > 0), tf.boolean_mask(x, x > 0), tf.gather(x, tf.argmax(x[..., 0], 2), axis=1, batch_dims=1),
            tf.tensor_scatter_nd_update(x, [[0, 1]], x[:1, 2]), tf.tensor_scatter_nd_add(x, [[0], [0]], x[:2]),
            tf.reverse_sequence(x, tf.range(rows) + 2, 1), tf.linalg.band_part(x, 1, 0), tf.cumsum(x, 1, True, True),
            tf.einsum("abbc,adec->aed", x, x), tf.math.top_k(x, 2).indices, tf.reduce_prod(x, 1), tf.reduce_any(x > 1, 2),
            tf.switch_case(at, [lambda: x, lambda: -x, lambda: x * x]), tf.map_fn(tf.nn.softmax, x), tf.bitcast(x, tf.int32),
            tf.nn.avg_pool3d(x[..., None], 2, 1, "SAME"), tf.image.resize(x, (7, 3), "nearest"), tf.range(rows, 0, -2),
            tf.quantization.fake_quant_with_min_max_args(x, -1, 2, num_bits=4), tf.math.real(tf.signal.rfft(x, [8])),
        ]  # fmt: skip
        return {f"result{index}": result for index, result in enumerate(results)}

    def types(x: Any) -> dict[str, Any]:
        results = {}
        for dtype in (tf.bool, tf.int8, tf.uint8, tf.int16, tf.uint16, tf.uint32, tf.int64, tf.float16, tf.float64):
            y = tf.cast(tf.abs(x) * 3, dtype)
            moved = tf.gather(tf.transpose(tf.concat([y, y[:, ::-1]], 1)), [1, 5])
            results[dtype.name] = tf.where(
                tf.transpose(x[:, :2]) > 0, moved, tf.broadcast_to(moved[:1], tf.shape(moved))
            )
            if dtype in (tf.int8, tf.uint8, tf.int16, tf.int64):
                results[dtype.name + "_sum"] = tf.reduce_sum(tf.maximum(y * y, y + 1), 1)
        return results

    x = normal(1, 3, 4, 4, 4)
    return functions(folder, tf.Module(), [(elementwise, {"x": x[0]}), (moves, {"x": x}), (types, {"x": x[0, 0]})])


SMALL: dict[str, Callable[[Path], Case]] = {
    "unet": unet,
    "atrous_segmenter": atrous_segmenter,
    "lstm": partial(recurrent, lambda: [layers.LSTM(16, return_sequences=True), layers.LSTM(8)], 10),
    "gru": partial(recurrent, lambda: [layers.Conv1D(8, 3, padding="causal"), layers.GRU(16)], None),
    "bidirectional": partial(
        recurrent, lambda: [layers.Bidirectional(layers.SimpleRNN(8, return_sequences=True))], None
    ),
    "unrolled_lstm": partial(unrolled, layers.LSTM),
    "unrolled_gru": partial(unrolled, layers.GRU),
    "masked_text": masked_text,
    "sequence_to_sequence": sequence_to_sequence,
    "transformer": transformer,
    "vision_transformer": vision_transformer,
    "single_shot_detector": single_shot_detector,
    "video": video,
    "keyword_spotter": keyword_spotter,
    "detector": detector,
    "control_flow": control_flow,
    "several_signatures": several_signatures,
    "bilinear_decoder": bilinear_decoder,
    "assorted_ops": assorted_ops,
    "frozen_graph": frozen_graph,
    "quantisation_aware": quantisation_aware,
}

LARGE: dict[str, Callable[[Path], Case]] = {
    "mobilenet_v2": partial(application, "MobileNetV2", 224),
    "mobilenet_v3": partial(application, "MobileNetV3Small", 224, gain=100.0),
    "resnet50": partial(application, "ResNet50", 224),
    "efficientnet_b0": partial(application, "EfficientNetB0", 224, gain=100.0),
    "densenet121": partial(application, "DenseNet121", 64),
    "inception_v3": partial(application, "InceptionV3", 128),
    "convnext_tiny": partial(application, "ConvNeXtTiny", 64, gain=100.0),
}


def build(name: str, folder: Path) -> Case:
    keras.backend.clear_session()
    keras.utils.set_random_seed(0)
    return (SMALL | LARGE)[name](folder)
