"""Exports of published models give the tokens that transformers gives. The first run downloads and exports them."""

import numpy as np
import pytest
import soundfile
import torch
import transformers

import explorer
from benchmarks import exports


def greedy(kind, repository, tokens, **inputs):
    model = kind.from_pretrained(repository, dtype=torch.float32)
    return model.generate(**inputs, max_new_tokens=tokens, do_sample=False, num_beams=1)[0].tolist()


@pytest.mark.parametrize(
    ("export", "repository"),
    [(exports.SMOLLM2, exports.SMOLLM2_REPOSITORY), (exports.DISTILGPT2, exports.DISTILGPT2_REPOSITORY)],
    ids=["SmolLM2", "distilgpt2"],
)
def test_a_decoder_gives_the_greedy_tokens_of_transformers(export, repository):
    prompt, tokenizer = "The capital of France is", transformers.AutoTokenizer.from_pretrained(repository)
    inputs = tokenizer(prompt, return_tensors="pt")
    expected = greedy(transformers.AutoModelForCausalLM, repository, 16, **inputs)[inputs.input_ids.shape[1] :]
    generation = explorer.generate(export.path, prompt, tokenizer)
    assert generation.ids == expected and generation.text == tokenizer.decode(expected, skip_special_tokens=True)


@pytest.mark.parametrize("engine", ["default", "onnxruntime"])
def test_t5_gives_the_greedy_tokens_of_transformers(engine):
    prompt = "translate English to German: The house is wonderful."
    inputs = transformers.AutoTokenizer.from_pretrained(exports.T5_REPOSITORY)(prompt, return_tensors="pt")
    expected = greedy(transformers.AutoModelForSeq2SeqLM, exports.T5_REPOSITORY, 16, **inputs)[1:]
    parts = [explorer.load(part.path).with_engine(engine) for part in (exports.T5_ENCODER, exports.T5_DECODER)]
    generation = explorer.generate(parts, prompt)
    assert generation.ids == expected and generation.text == "Das Haus ist wunderbar."


@pytest.mark.parametrize(
    ("export", "fact"),
    [(exports.WHISPER_ENCODER, "float32[batch, 1500, 384]"), (exports.WHISPER_DECODER, "float32[batch, seq, 51865]")],
    ids=["encoder", "decoder"],
)
def test_whisper_is_solved_and_stepped(export, fact):
    model = explorer.load(export.path)
    facts, (output,) = model.infer(), model.outputs
    assert facts.ok and str(facts[output]) == fact and not facts[output].declared
    debugger = model.debug(export.inputs)
    softmax = next(node for node in model.nodes if node.op_type == "Softmax")
    debugger.break_at(softmax)
    assert debugger.resume().node is softmax
    debugger.step()
    np.testing.assert_allclose(debugger.value(softmax.outputs[0]).sum(-1), 1, atol=1e-4)
    debugger.resume()
    expected = model.with_engine("onnxruntime").run(export.inputs)[output]
    np.testing.assert_allclose(debugger.value(output), expected, rtol=1e-2, atol=1e-2)


def test_whisper_hears_what_transformers_hears(tmp_path):
    time = np.arange(32000) / 16000
    samples = (np.sin(2 * np.pi * (200 + 300 * time) * time) / 2).astype(np.float32)
    soundfile.write(tmp_path / "sweep.wav", samples, 16000, "FLOAT")
    extractor = transformers.AutoFeatureExtractor.from_pretrained(exports.WHISPER_REPOSITORY)
    features = extractor(samples, sampling_rate=16000, return_tensors="pt").input_features
    expected = greedy(transformers.AutoModelForSpeechSeq2Seq, exports.WHISPER_REPOSITORY, 8, input_features=features)
    generation = explorer.generate(
        (exports.WHISPER_ENCODER.path, exports.WHISPER_DECODER.path), tmp_path / "sweep.wav", tokens=8
    )
    np.testing.assert_allclose(generation.encoder_session.history("input_features")[0], features, atol=1e-3)
    assert expected and [token for token in generation.ids if token != 50257] == expected  # it drops the end of text
