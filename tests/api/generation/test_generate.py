"""`explorer.generate` on each kind of export. The expected tokens come from the same model in NumPy."""

import json
from pathlib import Path

import numpy as np
import onnx
import pytest
import tokenizers

import explorer
from explorer.cli import main
from explorer.errors import InputError
from tests.support import decoders
from tests.support.decoders import PROMPT, PROMPT_IDS, WORDS, finished, reference_ids, reference_logits, write_export
from tests.support.models import from_text

EXPECTED = reference_ids(PROMPT_IDS, 6)
TRANSLATED = reference_ids([0], 6, PROMPT_IDS)
ANONYMOUS = {"in0": "a", "in1": "b", "in2": "c", "in3": "d", "in4": "e_", "out0": "f", "out1": "g", "out2": "h"}
DECODERS = {
    "no cache": decoders.uncached,
    "fixed length": lambda: decoders.uncached(length=10),
    "cache": decoders.cached,
    "one token at a time": lambda: decoders.cached(one_at_a_time=True),
    "GroupQueryAttention": decoders.grouped_query,
    "shared buffer": lambda: decoders.grouped_query(capacity=12),
    "no telling names": lambda: decoders.renamed(decoders.cached(), **ANONYMOUS),
    "numbers that mislead": lambda: decoders.renamed(
        decoders.cached(), in3="input_1", in4="input_2", out1="output_2", out2="output_1"
    ),
    "unnamed cache of GroupQueryAttention": lambda: decoders.renamed(
        decoders.grouped_query(), in3="d", in4="c", out1="g", out2="h"
    ),
}


@pytest.fixture
def export(tmp_path):
    return write_export(tmp_path, model=decoders.cached())


@pytest.fixture
def translator(tmp_path):
    parts = {"encoder_model": decoders.encoder(), "decoder_model": decoders.first_decoder()}
    parts |= {
        "decoder_with_past_model": decoders.decoder_with_past(),
        "decoder_model_merged": decoders.merged_decoder(),
    }
    return write_export(tmp_path, {"decoder_start_token_id": 0}, **parts).parent


def test_the_reference_depends_on_context():
    assert len(set(EXPECTED)) > 2 and TRANSLATED != reference_ids([0], 6, [9, 10]) != reference_ids([0], 6)


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("engine", ["default", "onnxruntime"])
@pytest.mark.parametrize("kind", DECODERS)
def test_each_kind_of_decoder_gives_the_greedy_tokens(kind, engine):
    generation = explorer.generate(explorer.load(DECODERS[kind]()).with_engine(engine), PROMPT_IDS, tokens=6)
    assert generation.ids == EXPECTED and generation.text is None and generation.session.model.engine == engine
    np.testing.assert_allclose(generation.scores, reference_logits(PROMPT_IDS + EXPECTED)[2:-1], atol=1e-3)
    assert generation.session.tokens().all[:8] == (*PROMPT_IDS, *EXPECTED[:5])


def test_stateful_ir_keeps_its_own_cache(export):
    generation = explorer.generate(Path(__file__).with_name("stateful.xml"), PROMPT, export.parent, 6)
    assert generation.ids == EXPECTED and generation.session.tokens().new == (EXPECTED[4],)
    logits = generation.session.run("dog ran")["logits"][0]
    np.testing.assert_allclose(logits, reference_logits([*PROMPT_IDS, *EXPECTED[:5], 9, 10])[-2:], atol=1e-3)


@pytest.mark.parametrize(
    "part", ["", "encoder_model", "decoder_model", "decoder_with_past_model", "decoder_model_merged"]
)
@pytest.mark.filterwarnings("error")
def test_any_part_of_an_export_finds_the_others(translator, part):
    generation = explorer.generate(translator / f"{part}.onnx" if part else translator, PROMPT, tokens=6)
    assert generation.ids == TRANSLATED and generation.encoder_session.calls == 1
    tokens = generation.session.tokens()
    assert (tokens.all, tokens.source) == ((0, *TRANSLATED[:5]), tuple(PROMPT_IDS))
    logits = finished(generation.debug(3)).value("logits")[0, -1]
    np.testing.assert_allclose(logits, reference_logits([0, *TRANSLATED[:3]], PROMPT_IDS)[-1], atol=1e-3)


def test_explore_opens_a_generation_at_its_first_token():
    generation = explorer.generate(decoders.cached(), PROMPT_IDS, tokens=3)
    view = explorer.explore(generation)
    assert view.debugger.inputs["input_ids"].tolist() == [PROMPT_IDS]
    view.close()
    generation.session.reset()
    assert generation.debug(2).inputs["input_ids"].tolist() == [[EXPECTED[1]]]


def test_the_other_parts_use_the_same_engine(translator):
    model = explorer.load(translator / "decoder_model_merged.onnx").with_engine("onnxruntime")
    generation = explorer.generate(model, PROMPT, tokens=6)
    assert generation.ids == TRANSLATED and generation.encoder_session.model.engine == "onnxruntime"


def test_parts_in_memory_are_given_together_and_the_start_is_asked_for():
    parts = decoders.encoder(), decoders.first_decoder(), decoders.decoder_with_past()
    with pytest.raises(InputError, match="decoder_start_token_id"):
        explorer.generate(parts, PROMPT_IDS)
    with pytest.raises(InputError, match="output of an encoder"):
        explorer.generate(parts[1], PROMPT_IDS)
    with pytest.raises(InputError, match="does not compute it"):
        explorer.generate(parts[2], PROMPT_IDS, encoder=parts[0], decoder_start_token_id=0)
    generation = explorer.generate(parts, PROMPT_IDS, tokens=6, decoder_start_token_id=0)
    assert generation.ids == TRANSLATED and generation.calls == [None, 0, 1, 2, 3, 4]


def test_one_graph_may_hold_the_encoder_and_the_decoder():
    decoder = decoders.renamed(
        decoders.first_decoder(),
        in0="decoder_input_ids",
        in1="decoder_attention_mask",
        in2="decoder_position_ids",
        in4="attention_mask",
    )
    decoder.graph.input[3].CopyFrom(decoders.encoder().graph.input[0])
    decoder.graph.node.insert(0, onnx.helper.make_node("Gather", ["words", "input_ids"], ["encoder_hidden_states"]))
    assert explorer.generate(decoder, PROMPT_IDS, tokens=6, decoder_start_token_id=0).ids == TRANSLATED


def test_whispers_settings_give_the_language_the_task_and_the_suppressed_tokens(translator):
    settings = {"no_timestamps_token_id": 13, "lang_to_id": {"a": 7, "b": 8}, "task_to_id": {"transcribe": 12}}
    start = [0, 7 + int(reference_logits([0], PROMPT_IDS)[0, 7:9].argmax()), 12, 13]
    best, second = np.argsort(-reference_logits(start, PROMPT_IDS)[-1])[:2].tolist()
    (translator / "generation_config.json").write_text(json.dumps(settings | {"begin_suppress_tokens": [best]}))
    generation = explorer.generate(translator, PROMPT, tokens=3)
    assert generation.ids == [second, *reference_ids([*start, second], 2, PROMPT_IDS)] and generation.calls == [3, 4, 5]


def test_the_tokenizer_is_found_beside_the_model_or_above_its_folder(tmp_path):
    write_export(tmp_path, model=decoders.cached())
    (tmp_path / "onnx").mkdir()
    generation = explorer.generate((tmp_path / "model.onnx").rename(tmp_path / "onnx/model.onnx"), PROMPT, tokens=6)
    assert generation.text == " ".join(WORDS[token] for token in EXPECTED if token > 2) and generation.text in repr(
        generation
    )
    assert explorer.generate(tmp_path, PROMPT, tokens=6).ids == EXPECTED
    np.testing.assert_array_equal(generation.session.history("input_ids")[1], [[EXPECTED[0]]])


def test_a_tokenizer_may_be_a_path_or_an_object(export):
    file = export.with_name("tokenizer.json")
    for tokenizer in (file, str(file.parent), tokenizers.Tokenizer.from_file(str(file))):
        assert explorer.generate(decoders.cached(), PROMPT, tokenizer, 6).ids == EXPECTED


@pytest.mark.parametrize("file", ["config.json", "generation_config.json", "tokenizer_config.json"])
def test_the_end_of_text_comes_from_the_settings(export, file):
    end = next(token for token in EXPECTED if token != EXPECTED[0])
    export.with_name(file).write_text(json.dumps({"eos_token_id": [end], "eos_token": WORDS[end]}))
    generation = explorer.generate(export, PROMPT)
    assert generation.ids == EXPECTED[: EXPECTED.index(end) + 1] and generation.stopped == "end"
    assert explorer.generate(export, PROMPT, tokens=6, eos_token_id=[]).ids == EXPECTED
    assert explorer.generate(export, PROMPT, eos_token_id=WORDS[EXPECTED[0]]).ids == EXPECTED[:1]


def test_sampling_is_seeded_and_follows_the_scores():
    model = explorer.load(decoders.cached())
    first, again, other = (explorer.generate(model, PROMPT_IDS, seed=seed, temperature=5).ids for seed in (1, 1, 2))
    assert first == again != other
    for options in ({"top_k": 1}, {"top_p": 1e-3}, {"temperature": 0}):
        assert explorer.generate(model, PROMPT_IDS, tokens=6, seed=1, **options).ids == EXPECTED
    coin = from_text("""g (int64[1, n] input_ids) => (float[1, 2] probabilities) <float[1, 2] odds = {0.2, 0.8}> {
        probabilities = Identity(odds) }""")
    assert np.mean(explorer.generate(coin, [0], tokens=400, seed=0).ids) == pytest.approx(0.8, abs=0.06)


def test_an_unknown_input_is_asked_for_by_name():
    proto = decoders.renamed(decoders.uncached(), in1="keep")
    with pytest.raises(InputError, match=r"'keep' \(int64\[batch, seq\]\).*roles="):
        explorer.generate(proto, PROMPT_IDS)
    assert explorer.generate(proto, PROMPT_IDS, tokens=6, roles={"keep": "mask"}).ids == EXPECTED
    ones = {"keep": lambda past, new: np.ones((1, past + new), np.int64)}
    assert explorer.generate(proto, PROMPT_IDS, tokens=6, inputs=ones).ids == EXPECTED


def test_a_recurrent_state_starts_at_zero_and_may_be_named():
    model = from_text("""g (int64[batch, 1] token, float[batch, 1] sum) => (float[batch, 4] logits, float[batch, 1] total)
        <float[4] digits = {0, 1, 2, 3}, float four = {4}> {
        x = Gather(digits, token)  total = Add(sum, x)  wrapped = Mod<fmod = 1>(total, four)
        offset = Sub(digits, wrapped)  far = Abs(offset)  logits = Neg(far) }""")
    with pytest.raises(InputError, match=r"'sum'.*feedback="):
        explorer.generate(model, [1, 2])
    assert explorer.generate(model, [1, 2], tokens=3, feedback={"total": "sum"}).ids == [3, 2, 0]


def test_a_generation_that_cannot_go_on_keeps_its_tokens():
    with pytest.warns(UserWarning, match="fixed length"):
        assert explorer.generate(decoders.uncached(length=5), PROMPT_IDS).ids == EXPECTED[:3]
    with pytest.warns(UserWarning, match=r"generation.debug\(22\)"):
        generation = explorer.generate(decoders.cached(), PROMPT_IDS, tokens=30)
    assert generation.ids == reference_ids(PROMPT_IDS, 22) and generation.stopped == "failure"
    assert finished(generation.debug(22)).error.node == generation.error.node
    broken = explorer.load(decoders.cached()).replace("head", np.full((16, 16), np.nan, np.float32))
    with pytest.warns(UserWarning, match="NaN"):
        generation = explorer.generate(broken, PROMPT_IDS)
    assert generation.ids == [] and generation.compare(generation).verdict == "inconclusive"


@pytest.mark.parametrize(
    ("prompt", "options", "problem"),
    [
        ("text", {}, "needs a tokenizer"),
        ([], {}, "no tokens"),
        ([16], {}, "vocabulary of 16"),
        ([-1], {}, "the id -1"),
        ([1.5], {}, "1.5"),
        ([[1], [2]], {}, "one sequence"),
        (["a", "b"], {}, "one text"),
        ([1], {"tokens": -1}, "`tokens`"),
        ([1], {"temperature": -1}, "`temperature`"),
        ([1], {"top_p": 2}, "`top_p`"),
        ([1], {"tokenizer": 3}, "not a int"),
        ([1], {"tokenizer": "absent.json"}, "no file"),
        ([1], {"eos_token_id": "end"}, "neither an id"),
        ([1], {"roles": {"input_ids": "words"}}, "not a role"),
        ([1], {"roles": {"ids": "ids"}}, "not an input"),
        ([1], {"inputs": {"position_id": 1}}, "Did you mean 'position_ids'"),
    ],
)
def test_bad_arguments_are_named(prompt, options, problem):
    with pytest.raises(InputError, match=problem):
        explorer.generate(decoders.uncached(), prompt, **options)


def test_a_model_that_is_no_decoder_is_refused():
    with pytest.raises(InputError, match="token ids"):
        explorer.generate(explorer.examples.load("scorer"), [1])
    encoder = from_text(
        "g (int64[1, n] input_ids) => (y) <float[3, 2] table = {1, 2, 3, 4, 5, 6}> { y = Gather(table, input_ids) }"
    )
    with pytest.raises(InputError, match="No output"):
        explorer.generate(encoder, [1])


def with_other_activation():
    proto = decoders.cached()
    next(node for node in proto.graph.node if node.name == "activation").op_type = "Identity"
    return proto


def test_two_generations_part_at_a_token_whose_call_is_compared():
    ours, theirs = (explorer.generate(proto, PROMPT_IDS) for proto in (decoders.cached(), with_other_activation()))
    divergence = explorer.compare(ours, theirs)
    token = int(np.flatnonzero(np.array(ours.ids) != theirs.ids)[0])
    assert token > 0 and (divergence.verdict, divergence.token, divergence.ids) == (
        "diverge",
        token,
        (ours.ids[token], theirs.ids[token]),
    )
    logits = reference_logits(PROMPT_IDS + ours.ids[:token])[-1]
    assert (
        divergence.margin == pytest.approx(logits.max() - logits[theirs.ids[token]], abs=1e-3)
        and divergence.margins[1] > 0
    )
    assert divergence.comparison.first.node == divergence.compare_call(same_state=True).first.node == "activation"
    assert divergence.comparison.inputs["position_ids"].item() == token + 2 and f"diverge at token {token}" in repr(
        divergence
    )


def test_only_the_same_tokens_agree():
    generation = explorer.generate(decoders.cached(), PROMPT_IDS, tokens=6)
    same = generation.compare(explorer.generate(decoders.uncached(), PROMPT_IDS, tokens=6))
    assert same.agrees and same.token is None and same.comparison is None
    assert generation.compare(np.array(EXPECTED)).agrees and generation.compare(EXPECTED[:3]).verdict == "inconclusive"
    for other in ({"prompt": [3]}, {"prompt": PROMPT_IDS, "seed": 1}):
        with pytest.raises(InputError, match="the same"):
            generation.compare(explorer.generate(decoders.cached(), tokens=1, **other))


def test_tgx_generate(export, capsys):
    assert main(["generate", str(export), PROMPT, "--tokens", "6", "--json"]) == 0
    assert json.loads(capsys.readouterr().out)["ids"] == EXPECTED
    assert main(["generate", str(export), "[3, 4, 5]", "--compare", str(export), "--other-engine", "onnxruntime"]) == 0
    onnx.save(with_other_activation(), other := export.with_name("other.onnx"))
    assert main(["generate", str(export), PROMPT, "--compare", str(other)]) == 1
    assert "diverge at token" in capsys.readouterr().out
    assert main(["generate", str(export), PROMPT, "--tokens", "30"]) == 1
    assert main(["generate", str(export), ""]) == 2


def test_the_options_of_compare_reach_the_call():
    ours, theirs = (explorer.generate(proto, PROMPT_IDS) for proto in (decoders.cached(), with_other_activation()))
    divergence = explorer.compare(ours, theirs, atol=1e3)
    assert (
        divergence.verdict == "diverge" and divergence.comparison.agrees and not divergence.compare_call(atol=0).agrees
    )
    with pytest.raises(InputError, match="without `inputs`"):
        explorer.compare(ours, theirs, dataset=[])


@pytest.mark.parametrize(("length", "token"), [(None, 2), (10, 0), (10, 2), (decoders.WIDTH, 2)])
def test_a_call_on_a_cache_is_compared_with_one_on_all_tokens(length, token):
    whole = explorer.generate(decoders.uncached(length), PROMPT_IDS, tokens=3)
    for cached in decoders.cached(), decoders.cached(one_at_a_time=True), decoders.grouped_query():
        comparison = whole.compare(explorer.generate(cached, PROMPT_IDS, tokens=3)).compare_call(token)
        assert comparison.agrees and comparison.values.keys() >= {"bent", "logits"}, comparison


def test_a_fault_that_shows_only_with_a_cache_is_named():
    proto = decoders.cached()
    append = next(node for node in proto.graph.node if node.output[0] == "present.0.decoder.value")
    append.name, append.input[:] = "append", append.input[::-1]
    whole, cached = (explorer.generate(each, PROMPT_IDS) for each in (decoders.uncached(), proto))
    divergence = whole.compare(cached)
    assert (
        divergence.token > 0 and divergence.compare_call(0).agrees and divergence.compare_call(1).first.node == "append"
    )


@pytest.mark.parametrize("kind", DECODERS)
@pytest.mark.parametrize("seed", [None, 3])
def test_a_session_goes_on_as_a_longer_generation_would(kind, seed):
    session = explorer.generate(DECODERS[kind](), PROMPT_IDS, tokens=2, seed=seed).session
    for _ in range(3):
        session.run(session.next_token_inputs())
    expected = explorer.generate(decoders.cached(), PROMPT_IDS, tokens=4, seed=seed).ids if seed else EXPECTED[:4]
    assert list(session.tokens().all[:7]) == PROMPT_IDS + expected
