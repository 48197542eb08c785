"""Whole models of several kinds, beside ONNX Runtime."""

import numpy as np
import pytest
from support import assert_close, run_model, run_onnx, run_ort

import pyov

pytestmark = [pytest.mark.models, pytest.mark.filterwarnings("ignore")]

rng = np.random.default_rng(0)


def download(repo, file):
    return pytest.importorskip("huggingface_hub").hf_hub_download(repo, file)


def assert_matches(path, feeds, tolerance=2e-4):
    model = pyov.Core().read_model(path)
    for feed in feeds:
        for got, expected in zip(run_model(model, feed), run_ort(str(path), feed), strict=True):
            assert_close(got, expected, tolerance)


def sentences(batch, length):
    ids = rng.integers(1000, 20000, (batch, length))
    mask = np.arange(length) < rng.integers(1, length + 1, (batch, 1))
    return {"input_ids": ids, "attention_mask": mask.astype(np.int64), "token_type_ids": ids * 0}


def test_text_encoder_as_shipped_and_as_onnx_runtime_fuses_it(tmp_path):
    path = download("Xenova/all-MiniLM-L6-v2", "onnx/model.onnx")
    assert_matches(path, [sentences(1, 1), sentences(1, 16), sentences(5, 37)])
    optimizer = pytest.importorskip("onnxruntime.transformers.optimizer")
    fused = optimizer.optimize_model(path, "bert", 12, 384, opt_level=0)
    assert fused.get_fused_operator_statistics()["Attention"] == 6
    fused.save_model_to_file(str(tmp_path / "fused.onnx"))
    assert_matches(tmp_path / "fused.onnx", [sentences(3, 20)])


def test_speech_synthesis():
    path = download("rhasspy/piper-voices", "en/en_US/ljspeech/medium/en_US-ljspeech-medium.onnx")
    feed = {"input": rng.integers(3, 100, (1, 23)), "input_lengths": np.array([23])}
    assert_matches(path, [feed | {"scales": np.float32([0, 1, 0])}], tolerance=1e-3)
    (noisy,) = run_onnx(path, feed | {"scales": np.float32([0.667, 1, 0.8])})
    assert 1e-3 < np.abs(noisy).max() <= 1


def decoder(transformers, torch):
    config = transformers.LlamaConfig(
        vocab_size=100,
        hidden_size=64,
        intermediate_size=96,
        num_hidden_layers=1,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.1,
    )

    def call(model, ids, mask, keys, values):
        cache = transformers.DynamicCache()
        cache.update(keys, values, 0)
        logits = model(input_ids=ids, attention_mask=mask, past_key_values=cache).logits
        return logits, cache.layers[0].keys, cache.layers[0].values

    def inputs(batch, length, past):
        mask = torch.ones(batch, past + length, dtype=torch.long)
        return torch.randint(100, (batch, length)), mask, *torch.randn(2, batch, 2, past, 16)

    calls = [inputs(2, 3, 4), inputs(1, 7, 0), inputs(1, 1, 9)]
    return transformers.LlamaForCausalLM(config), call, [(0, 1), (0, 1), (0, 2), (0, 2)], calls


def translator(transformers, torch):
    config = transformers.T5Config(
        vocab_size=100, d_model=32, d_kv=8, d_ff=48, num_layers=1, num_heads=4
    )

    def call(model, source, target):
        return model(input_ids=source, decoder_input_ids=target, use_cache=False).logits

    calls = [(torch.randint(100, (n, 20 - n)), torch.randint(100, (n, n + 2))) for n in (2, 3)]
    return transformers.T5ForConditionalGeneration(config), call, [(0, 1)] * 2, calls


def detector(transformers, torch):
    backbone = transformers.ResNetConfig(
        depths=[1] * 4, hidden_sizes=[16, 32, 48, 64], embedding_size=16, out_features=["stage4"]
    )
    config = transformers.DetrConfig(
        backbone_config=backbone, d_model=64, encoder_layers=1, decoder_layers=1, init_std=0.1
    )
    calls = [(torch.randn(1, 3, 96, 128),), (torch.randn(2, 3, 131, 77),)]
    model = transformers.DetrForObjectDetection(config)
    return model, lambda model, x: tuple(model(x)[:2]), [(0, 2, 3)], calls


def segmenter(transformers, torch):
    config = transformers.SegformerConfig(depths=[1] * 4, initializer_range=0.1)
    calls = [(torch.randn(2, 3, 64, 64),), (torch.randn(1, 3, 96, 128),)]
    model = transformers.SegformerForSemanticSegmentation(config)
    return model, lambda model, x: model(x)[0], [(0, 2, 3)], calls


@pytest.mark.parametrize("kind", [decoder, translator, detector, segmenter])
def test_exports_with_seeded_weights(kind, tmp_path):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    torch.manual_seed(0)
    model, call, free_axes, calls = kind(transformers, torch)

    class Wrapper(torch.nn.Module):
        def forward(self, *tensors):
            return call(self.model, *tensors)

    wrapper = Wrapper()
    wrapper.model = model
    axes = {f"x{i}": {axis: f"n{i}{axis}" for axis in free} for i, free in enumerate(free_axes)}
    path = tmp_path / "model.onnx"
    options = {"input_names": list(axes), "dynamic_axes": axes, "opset_version": 17}
    with torch.no_grad():
        torch.onnx.export(wrapper.eval(), calls[0], path, dynamo=False, **options)
    assert_matches(path, [{f"x{i}": x.numpy() for i, x in enumerate(xs)} for xs in calls])
