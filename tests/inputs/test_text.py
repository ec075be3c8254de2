"""With a tokenizer, text is an input wherever a model runs."""

import json
import shutil

import numpy as np
import onnx
import pytest
import soundfile

import explorer
from explorer.cli import main
from explorer.errors import InputError
from tests.support import decoders
from tests.support.decoders import PROMPT, PROMPT_IDS, finished, reference_logits, write_export
from tests.support.models import from_text, proto_from_text
from tests.widgets.driving import explore, send, words

FEEDBACK = {f"present.0.decoder.{part}": f"past_key_values.0.decoder.{part}" for part in ("key", "value")}


@pytest.fixture
def model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return explorer.load(write_export(tmp_path / "export", model=decoders.cached()))


def assert_scores(logits, ids):
    np.testing.assert_allclose(logits, reference_logits(ids)[-len(logits) :], atol=1e-3)


@pytest.mark.filterwarnings("error")
def test_text_stands_for_the_ids_the_mask_the_positions_and_an_empty_cache(model, tmp_path):
    (tmp_path / "prompt.txt").write_text(f"{PROMPT}\n")
    for inputs in (PROMPT, [PROMPT], {"input_ids": PROMPT}, "prompt.txt", tmp_path / "prompt.txt"):
        assert_scores(model.run(inputs)["logits"][0], PROMPT_IDS)
    assert_scores(finished(model.debug(PROMPT)).value("logits")[0], PROMPT_IDS)
    assert model.infer(PROMPT)["logits"].shape == (1, 3, 16) and model.cost(PROMPT).inputs["input_ids"].shape == (1, 3)
    assert model.infer({"input_ids": "int64[1, 7]"})["logits"].shape == (1, 7, 16)
    assert model.debug({"input_ids": PROMPT, "position_ids": [[4, 5, 6]]}).inputs["position_ids"].tolist() == [
        [4, 5, 6]
    ]


def test_a_batch_is_padded_and_masked(model):
    inputs = model.debug([PROMPT, "dog"]).inputs
    assert inputs["input_ids"].tolist() == [PROMPT_IDS, [9, 0, 0]] and inputs["attention_mask"].tolist() == [
        [1, 1, 1],
        [1, 0, 0],
    ]
    assert_scores(model.run([PROMPT, "dog"])["logits"][1, :1], [9])


def test_a_pair_of_texts_has_two_segments(tmp_path):
    template = [{"Sequence": {"id": name, "type_id": at}} for at, name in enumerate("AB")]
    pairs = {"type": "TemplateProcessing", "single": template[:1], "pair": template, "special_tokens": {}}
    cutting = {"max_length": 2, "strategy": "LongestFirst", "stride": 0, "direction": "Right"}
    (tmp_path / "tokenizer.json").write_text(
        json.dumps(decoders.TOKENIZER | {"post_processor": pairs, "truncation": cutting})
    )
    model = from_text(
        "g (int32[b, n] input_ids, int32[b, n] token_type_ids) => (y) { y = Add(input_ids, token_type_ids) }"
    )
    assert model.with_tokenizer(tmp_path).run([("the cat", "sat")])["y"].tolist() == [[3, 4, 6]]


def test_text_continues_the_cache_of_a_session(model):
    session = model.session(feedback=FEEDBACK)
    session.run(PROMPT)
    assert_scores(session.run("on a")["logits"][0], [*PROMPT_IDS, 6, 7])
    assert session.tokens() == ((3, 4, 5), (6, 7), ()) and session.tokens(0) == ((), (3, 4, 5), ())
    session.state.update({name: -session.state[name] for name in session.state})
    session.run("mat")
    assert session.tokens().past is None
    with pytest.raises(InputError, match="no call 3"):
        session.tokens(3)


def test_a_data_set_may_be_texts_a_file_of_lines_or_a_folder_of_files(model, tmp_path):
    (tmp_path / "lines.txt").write_text("the cat\n\nexport\n")
    (tmp_path / "texts").mkdir()
    for name in ("a", "b"):
        (tmp_path / "texts" / f"{name}.txt").write_text(PROMPT)
    for dataset in ([PROMPT, "a dog"], "lines.txt", "texts"):
        comparison = explorer.compare(model, decoders.cached(), dataset=dataset)
        assert comparison.agrees and comparison.samples == 2
    assert explorer.compare(model, "onnxruntime", PROMPT).agrees


def test_the_tokenizer_stays_with_changed_models_and_is_found_in_archives(model):
    for other in (
        model.fold(),
        model.with_engine("onnxruntime"),
        explorer.load(shutil.make_archive("packed", "zip", "export")),
    ):
        assert_scores(other.run(PROMPT)["logits"][0], PROMPT_IDS)


def test_a_missing_file_is_not_taken_for_text(model):
    for path in ("inputs.npz", "my data/inputs.npz", "./absent", "prompt.txt"):
        with pytest.raises(InputError, match="no file"):
            model.run(path)
    with pytest.warns(UserWarning, match="taken as text"):
        model.run("test_data_set_0")
    assert explorer.compare(model, model, ".").inputs["input_ids"].tolist() == [[2]]


@pytest.mark.parametrize(
    "content", ["", "[]", "{}", '{"model": {"type": "BPE"}}', "version https://git-lfs.github.com/spec/v1\n"]
)
def test_a_damaged_tokenizer_stops_only_text(model, tmp_path, content):
    (tmp_path / "export/tokenizer.json").write_text(content)
    with pytest.raises(InputError, match=r"tokenizer\.json"):
        model.run(PROMPT)
    assert model.session().run(model.sample_inputs())


def test_text_without_a_tokenizer_or_without_tokens_is_refused(model):
    with pytest.raises(InputError, match="needs a tokenizer"):
        explorer.load(decoders.cached()).run(PROMPT)
    with pytest.raises(InputError, match="no tokens"):
        model.run(" ")
    with pytest.raises(InputError, match="2 tokens at a time"):
        explorer.load(decoders.uncached(length=2), tokenizer="export").run(PROMPT)


def test_tgx_takes_text(model, capsys):
    shutil.move("export/tokenizer.json", "words.json")
    for option in ("--text", "--inputs"):
        assert main(["run", "export/model.onnx", option, PROMPT, "--tokenizer", "words.json", "--json"]) == 0
        assert_scores(
            np.reshape(json.loads(capsys.readouterr().out)["outputs"]["logits"]["values"], (3, 16)), PROMPT_IDS
        )


def test_the_inputs_tab_takes_text_and_the_code_repeats_it(model):
    view = explore(model, "a dog")
    send(view, view._drawer, "tab", key="Inputs")
    assert 'value="a dog"' in view._drawer.html and "from the text" in view._drawer.html
    send(view, view._drawer, "apply", fields={"text": PROMPT})
    assert view.debugger.inputs["input_ids"].tolist() == [
        PROMPT_IDS
    ] and f"text=[{PROMPT!r}]" in view.as_python().replace('"', "'")
    send(view, view._drawer, "apply", fields={"text": ""})
    assert view.inputs.text is None and "sample inputs" in words(view._drawer)


def test_text_in_the_inputs_tab_follows_a_sessions_cache(model):
    session = model.session(feedback=FEEDBACK)
    session.run(PROMPT)
    view = explore(session, "on")
    assert view.debugger.inputs["position_ids"].tolist() == [[3]]
    send(view, view._drawer, "tab", key="Inputs")
    send(view, view._drawer, "apply", fields={"text": "on a"})
    assert_scores(finished(view.debugger).value("logits")[0], [*PROMPT_IDS, 6, 7])


def test_whispers_settings_make_a_sound_a_log_mel_spectrogram(tmp_path):
    onnx.save(
        proto_from_text("g (float[1, 80, 100] input_features) => (y) { y = Identity(input_features) }"),
        tmp_path / "m.onnx",
    )
    (tmp_path / "preprocessor_config.json").write_text(
        json.dumps({"feature_extractor_type": "WhisperFeatureExtractor", "chunk_length": 1})
    )
    for rate in (16000, 44100):
        soundfile.write(tmp_path / f"{rate}.wav", np.sin(2 * np.pi * 1000 * np.arange(rate) / rate) / 2, rate, "FLOAT")
    model = explorer.load(tmp_path / "m.onnx")
    features = model.run(tmp_path / "16000.wav")["y"]
    np.testing.assert_allclose(
        features[0, 24:28, 50], [1.14218, 1.34113, 1.43965, 1.28327], atol=1e-4
    )  # from transformers
    with pytest.warns(UserWarning, match="resampled from 44100 Hz"):
        np.testing.assert_allclose(model.run(tmp_path / "44100.wav")["y"], features, atol=1e-3)
