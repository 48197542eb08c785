"""The rows of the benchmark: a model and the inputs that it is given."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from . import inputs, models
from .inputs import Feed, features, file_bytes, photographs, printed_text, sentences, voice_chunks


@dataclass(frozen=True)
class Workload:
    name: str
    title: str
    file: str
    make_feed: Callable[..., Feed]
    """Called with a random generator and one entry of `sizes`."""
    sizes: tuple[tuple[int, ...], ...]
    target: float = 1.5
    """The faster peer's time over pyov's that the row aims at."""
    quantised: bool = False
    """Computes in int8, so one rounding that falls the other way moves the result visibly."""

    @property
    def path(self) -> Path:
        return models.path(self.file)

    @property
    def fresh_shapes(self) -> bool:
        """Whether each feed has a shape of its own, and so may be run only once."""
        return len(set(self.sizes)) > 1

    @property
    def padded(self) -> bool:
        return self.make_feed in (_padded, _padded_untyped)

    def feeds(self, limit: int | None = None) -> list[Feed]:
        """The same inputs every time, for the calls to cycle through."""
        rng = np.random.default_rng(0)
        return [self.make_feed(rng, *size) for size in self.sizes[:limit]]


def _at(*size: int, feeds: int = 8) -> tuple[tuple[int, ...], ...]:
    return (size,) * feeds


def _each_once(*axes: range) -> tuple[tuple[int, ...], ...]:
    """Every combination of the extents in `axes`, shuffled."""
    grid = np.stack(np.meshgrid(*axes), axis=-1).reshape(-1, len(axes))
    return tuple(map(tuple, np.random.default_rng(0).permutation(grid).tolist()))


_untyped = partial(sentences, token_types=False)
_padded = partial(sentences, padded=True)
_padded_untyped = partial(_untyped, padded=True)

# fmt: off
MAIN = (
    Workload("mlp", "Tiny MLP, 1 row", "mlp.onnx", features, _at(1), 2.5),
    Workload("vad", "Voice activity, 576 samples", "silero_vad.onnx", voice_chunks, _at(1, 576), 4),
    Workload("magika", "File type, 1x2048", "magika.onnx", file_bytes, _at(1), 2),
    Workload("minilm16", "MiniLM 1x16", "minilm.onnx", sentences, _at(1, 16), 1.8),
    Workload("minilm128", "MiniLM 1x128", "minilm.onnx", sentences, _at(1, 128), 1.35),
    Workload("minilm_padded", "MiniLM 32x128, padded", "minilm_pooled.onnx", _padded,
             _at(32, 128), 3.2),
    Workload("distilbert", "DistilBERT 16x128, padded", "distilbert.onnx", _padded_untyped,
             _at(16, 128), 3.5),
    Workload("minilm_int8", "MiniLM int8 1x128", "minilm_int8.onnx", sentences, _at(1, 128), 1.6,
             quantised=True),
    Workload("resnet18", "ResNet-18 1x224x224", "resnet18.onnx", photographs, _at(1, 224, 224), 2),
    Workload("resnet50", "ResNet-50 1x224x224", "resnet50.onnx", photographs, _at(1, 224, 224)),
    Workload("vit", "ViT-B/16 1x224x224", "vit.onnx", photographs, _at(1, 224, 224), 1.35),
    Workload("ocr_det", "OCR detection 1x736x736", "ocr_det.onnx", printed_text,
             _at(1, 736, 736, feeds=4), 2),
    Workload("ocr_rec", "OCR recognition 6x48x320", "ocr_rec.onnx", printed_text,
             _at(6, 48, 320), 1.35),
    Workload("ocr_cls", "OCR orientation 6x48x192", "ocr_cls.onnx", inputs.text_either_way_up,
             _at(6, 48, 192), 1.8),
)

# Models and sizes that are measured but not tuned to.
HELD_OUT = (
    Workload("e5", "E5-small 3x45", "e5_small.onnx", sentences, _at(3, 45)),
    Workload("mpnet", "MPNet-base 1x37", "mpnet.onnx", _untyped, _at(1, 37)),
    Workload("reranker", "Reranker 11x93, padded", "reranker.onnx", _padded, _at(11, 93)),
    Workload("minilm_long", "MiniLM 1x431", "minilm.onnx", sentences, _at(1, 431)),
    Workload("dinov2", "DINOv2-small 1x224x224", "dinov2.onnx", photographs, _at(1, 224, 224)),
    Workload("mobilenet", "MobileNetV2 1x224x224", "mobilenet_v2.onnx", photographs,
             _at(1, 224, 224)),
    Workload("convnext", "ConvNeXt-T 1x192x256", "convnext.onnx", photographs, _at(1, 192, 256)),
    Workload("resnet50_odd", "ResNet-50 3x171x203", "resnet50.onnx", photographs, _at(3, 171, 203)),
    Workload("resnet50_int8", "ResNet-50 int8 2x192x208", "resnet50_int8.onnx", photographs,
             _at(2, 192, 208), quantised=True),
    Workload("mobilenet_int8", "MobileNetV2 int8 1x224x224", "mobilenet_v2_int8.onnx", photographs,
             _at(1, 224, 224), quantised=True),
    Workload("ocr_det_odd", "OCR detection 1x352x608", "ocr_det.onnx", printed_text,
             _at(1, 352, 608)),
    Workload("whisper", "Whisper-tiny encoder, 30 s", "whisper_encoder.onnx", inputs.spectrogram,
             _at(feeds=3)),
    Workload("wav2vec2", "wav2vec2-base, 1.7 s", "wav2vec2.onnx", inputs.waveform, _at(27183)),
    Workload("vad_8k", "Voice activity, 5x288 at 8 kHz", "silero_vad.onnx", voice_chunks,
             _at(5, 288, 8000)),
    Workload("mlp_batch", "Tiny MLP, 777 rows", "mlp.onnx", features, _at(777)),
    Workload("minilm_fresh", "MiniLM, a new shape each call", "minilm.onnx", sentences,
             _each_once(range(1, 4), range(5, 70))),
    Workload("resnet18_fresh", "ResNet-18, a new shape each call", "resnet18.onnx", photographs,
             _each_once(range(1, 2), range(121, 260, 17), range(130, 270, 19))),
    Workload("ocr_rec_fresh", "OCR recognition, a new shape each call", "ocr_rec.onnx",
             printed_text, _each_once(range(1, 3), range(48, 49), range(96, 440, 8))),
)
# fmt: on

BY_NAME = {workload.name: workload for workload in MAIN + HELD_OUT}
