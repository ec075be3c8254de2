"""One tiny language model in the forms that exporters give it, and the same model in NumPy."""

import json

import numpy as np
import onnx
from onnx import numpy_helper

from tests.support.models import proto_from_text

WORDS = ["<pad>", "</s>", "<unk>", "the", "cat", "sat", "on", "a", "mat", "dog", "ran", "to", "see", "it", "and", "me"]
POSITIONS, WIDTH = 24, 16
PROMPT, PROMPT_IDS = "the cat sat", [3, 4, 5]

_SHAPES = {"words": (len(WORDS), WIDTH), "places": (POSITIONS, WIDTH), "head": (WIDTH, len(WORDS))}
_SHAPES |= {"wk": (WIDTH, WIDTH), "wv": (WIDTH, WIDTH)}
WEIGHTS = {
    name: np.sin(np.arange(rows * columns) ** 2 * (at + 1.3)).reshape(rows, columns).astype(np.float32)
    for at, (name, (rows, columns)) in enumerate(_SHAPES.items())
}
_CONSTANTS = {"zero": 0, "one": 1, "axis1": [1], "axes12": [1, 2], "last": [-1]}
_CONSTANTS |= {"scale": np.float32(WIDTH**-0.5), "low": np.float32(-1e9)}


def _attend(x, over, causal):
    scores = x @ (over @ WEIGHTS["wk"]).T * WIDTH**-0.5
    weights = np.exp(scores - scores.max()) * (np.tri(len(x)) if causal else 1)
    return weights / weights.sum(1, keepdims=True) @ (over @ WEIGHTS["wv"])


def reference_logits(ids, source=None):
    """`[tokens, vocabulary]`, computed without a cache."""
    x = (WEIGHTS["words"][ids] + WEIGHTS["places"][: len(ids)]).astype(np.float64)
    mixed = _attend(x, x, causal=True)
    if source is not None:
        mixed += _attend(x, WEIGHTS["words"][source], causal=False)
    return np.tanh(mixed) @ WEIGHTS["head"]


def reference_ids(ids, count, source=None):
    ids = list(ids)
    for _ in range(count):
        ids.append(int(reference_logits(ids, source)[-1].argmax()))
    return ids[-count:]


def _proto(inputs, outputs, body):
    proto = proto_from_text(f"decoder ({', '.join(inputs)}) => ({', '.join(outputs)}) {{ {body} }}", com_microsoft=1)
    used = set(body.replace("(", " ").replace(")", " ").replace(",", " ").split())
    stored = {name: np.asarray(data) for name, data in (WEIGHTS | _CONSTANTS).items() if name in used}
    proto.graph.initializer.extend(numpy_helper.from_array(data, name) for name, data in stored.items())
    return proto


_TOKENS = ["int64[batch, seq] input_ids", "int64[batch, total] attention_mask", "int64[batch, seq] position_ids"]
_LOGITS = f"float[batch, seq, {len(WORDS)}] logits"
_EMBED = "e = Gather(words, input_ids)  p = Gather(places, position_ids)  x = Add(e, p)  q = Unsqueeze(x, axis1)"
_SCORE = "[activation] bent = Tanh(mixed)  [project] logits = MatMul(bent, head)"


def _cache(prefix, length, kind="decoder"):
    return [f'float[batch, 1, {length}, {WIDTH}] "{prefix}.0.{kind}.{part}"' for part in ("key", "value")]


def _names(declarations):
    return [each.rpartition(" ")[2] for each in declarations]


_PAST, _PRESENT = _cache("past_key_values", "past"), _cache("present", "total")
_CROSS_PAST, _CROSS_PRESENT = _cache("past_key_values", "source", "encoder"), _cache("present", "rows", "encoder")
_STATES, _SOURCE_MASK = (
    f"float[batch, source, {WIDTH}] encoder_hidden_states",
    "int64[batch, source] encoder_attention_mask",
)


def _attention(tag, key, value, visible):
    return f"""{tag}t = Transpose<perm = [0, 1, 3, 2]>({key})  {tag}s = MatMul(q, {tag}t)  {tag}z = Mul({tag}s, scale)
        {tag}m = Where({visible}, {tag}z, low)  {tag}w = Softmax({tag}m)  {tag}a = MatMul({tag}w, {value})
        {tag} = Squeeze({tag}a, axis1)"""


def _self_attention(key, value):
    return f"""real = Cast<to = 9>(attention_mask)  counted = CumSum(attention_mask, one)  keys = Unsqueeze(counted, axes12)
        column = Unsqueeze(position_ids, last)  ahead = Add(column, one)  queries = Unsqueeze(ahead, axis1)
        causal = LessOrEqual(keys, queries)  shown = Unsqueeze(real, axes12)  visible = And(causal, shown)
        {_attention("own", key, value, "visible")}"""


def _cross_attention(key, value):
    return f"""heard = Cast<to = 9>(encoder_attention_mask)  audible = Unsqueeze(heard, axes12)
        {_attention("cross", key, value, "audible")}  mixed = Add(own, cross)"""


def _project(source, key, value):
    return f"{key} = MatMul({source}, wk)  {value} = MatMul({source}, wv)"


def _extend(key, value):
    past_key, past_value = _names(_PAST)
    return f"{_project('q', 'nk', 'nv')}  {key} = Concat<axis = 2>({past_key}, nk)  {value} = Concat<axis = 2>({past_value}, nv)"


def _project_source(key, value):
    return f"wide = Unsqueeze(encoder_hidden_states, axis1)  {_project('wide', key, value)}"


def uncached(length=None):
    body = f"{_EMBED} {_project('q', 'k', 'v')} {_self_attention('k', 'v')} mixed = Identity(own) {_SCORE}"
    size = str(length or "seq")
    return _proto([each.replace("total", "seq").replace("seq", size) for each in _TOKENS], ["logits"], body)


def cached(one_at_a_time=False):
    key, value = _names(_PRESENT)
    body = f"{_EMBED} {_extend(key, value)} {_self_attention(key, value)} mixed = Identity(own) {_SCORE}"
    tokens = [each.replace("seq", "1") if one_at_a_time else each for each in _TOKENS]
    return _proto([*tokens, *_PAST], [_LOGITS, *_PRESENT], body)


def grouped_query(capacity=None):
    """As onnxruntime's model builder writes it. With a `capacity`, the cache is a buffer of that length."""
    past = _cache("past_key_values", capacity or "past")
    body = f"""{_EMBED} {_project("x", "k", "v")}
        lengths = ReduceSum<keepdims = 0>(attention_mask, axis1)  lasts = Sub(lengths, one)  seqlens = Cast<to = 6>(lasts)
        longest = ReduceMax<keepdims = 0>(lengths)  length = Cast<to = 6>(longest)
        mixed, {", ".join(_names(_PRESENT))} = com.microsoft.GroupQueryAttention<num_heads = 1, kv_num_heads = 1>(
            x, k, v, {", ".join(_names(past))}, seqlens, length)
        {_SCORE}"""
    return _proto([*_TOKENS, *past], [_LOGITS, *_cache("present", capacity or "total")], body)


def encoder():
    inputs = ["int64[batch, source] input_ids", "int64[batch, source] attention_mask"]
    return _proto(
        inputs, [f"float[batch, source, {WIDTH}] last_hidden_state"], "last_hidden_state = Gather(words, input_ids)"
    )


def _first_call(key, value, cross_key, cross_value):
    own = f"{_project('q', key, value)} {_self_attention(key, value)}"
    return f"{own} {_project_source(cross_key, cross_value)} {_cross_attention(cross_key, cross_value)}"


def _later_call(key, value):
    return f"{_extend(key, value)} {_self_attention(key, value)} {_cross_attention(*_names(_CROSS_PAST))}"


def first_decoder():
    body = f"{_EMBED} {_first_call(*_names(_PRESENT + _CROSS_PRESENT))} {_SCORE}"
    return _proto([*_TOKENS, _STATES, _SOURCE_MASK], [_LOGITS, *_PRESENT, *_CROSS_PRESENT], body)


def decoder_with_past():
    body = f"{_EMBED} {_later_call(*_names(_PRESENT))} {_SCORE}"
    return _proto([*_TOKENS, _SOURCE_MASK, *_PAST, *_CROSS_PAST], [_LOGITS, *_PRESENT], body)


def merged_decoder():
    """As in Optimum's, the branch with a cache gives empty placeholders for the cross-attention cache."""
    placeholder = f"Constant<value = float[0, 1, 1, {WIDTH}] {{}}>()"
    results = "(mixed, k, v, ck, cv)"
    body = f"""{_EMBED}
        result, {", ".join(_names(_PRESENT + _CROSS_PRESENT))} = If(use_cache_branch) <
            then_branch = later () => {results} {{ {_later_call("k", "v")}  ck = {placeholder}  cv = {placeholder} }},
            else_branch = first () => {results} {{ {_first_call("k", "v", "ck", "cv")} }}>
        {_SCORE.replace("mixed", "result")}"""
    inputs = [*_TOKENS, _STATES, _SOURCE_MASK, *_PAST, *_CROSS_PAST, "bool[1] use_cache_branch"]
    return _proto(inputs, [_LOGITS, *_PRESENT, *_cache("present", "source", "encoder")], body)


def renamed(proto, **names):
    """The model with other names for inputs and outputs. `names` are by position: `in0`, `out1`."""
    sides = {"in": proto.graph.input, "out": proto.graph.output}
    new = {info.name: names.get(f"{side}{at}", info.name) for side in sides for at, info in enumerate(sides[side])}
    for info in (*proto.graph.input, *proto.graph.output):
        info.name = new[info.name]
    for node in proto.graph.node:
        node.input[:], node.output[:] = ([new.get(name, name) for name in each] for each in (node.input, node.output))
    return proto


TOKENIZER = {
    "version": "1.0",
    "added_tokens": [
        {"id": at, "content": word, "special": True}
        | dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
        for at, word in enumerate(WORDS[:3])
    ],
    "pre_tokenizer": {"type": "Whitespace"},
    "model": {"type": "WordLevel", "vocab": {word: at for at, word in enumerate(WORDS)}, "unk_token": "<unk>"},
}


def write_export(folder, config=None, **models):
    """Saves models by the stems of their files, beside a tokenizer. Returns the path of the first."""
    folder.mkdir(parents=True, exist_ok=True)
    (folder / "tokenizer.json").write_text(json.dumps(TOKENIZER))
    if config:
        (folder / "config.json").write_text(json.dumps(config))
    for stem, proto in models.items():
        onnx.save(proto, folder / f"{stem}.onnx")
    return folder / f"{next(iter(models))}.onnx"


def finished(debugger):
    debugger.resume()
    return debugger
