"""Changes planted in Hugging Face architectures are named with their module, and by dynamo with their line."""

import copy
import functools
import linecache
import os

import pytest
import torch
import transformers
from transformers.activations import ACT2FN

import explorer
from tests.formats.torch.real.exporting import EXPORTERS, blamed, exported

SIZES = {"vocab_size": 60, "hidden_size": 16, "num_hidden_layers": 2, "num_attention_heads": 2, "intermediate_size": 24}
CONFIGS = {
    "bert": lambda: transformers.BertConfig(**SIZES),
    "gpt2": lambda: transformers.GPT2Config(**SIZES, bos_token_id=0, eos_token_id=0),
    "llama": lambda: transformers.LlamaConfig(**SIZES, num_key_value_heads=1),
}
PRETRAINED = "sentence-transformers/all-MiniLM-L6-v2"
# The activation, the normalisation, the attention and the block that changes are planted in.
BERT = (
    "encoder.layer.1.intermediate.intermediate_act_fn",
    "encoder.layer.0.output.LayerNorm",
    "encoder.layer.1.attention.self",
    "encoder.layer.1.output",
)
SITES = {
    "bert": BERT,
    "gpt2": ("h.1.mlp.act", "h.0.ln_2", "h.1.attn", "h.0.mlp"),
    "llama": ("layers.1.mlp.act_fn", "layers.0.post_attention_layernorm", "layers.1.self_attn", "layers.0.mlp"),
    PRETRAINED: BERT,
}
CHANGES = ("activation", "epsilon", "softmax axis", "traced branch")
IDS = torch.randint(1, 60, (2, 7), generator=torch.Generator().manual_seed(0))
MASK = torch.tensor([[1] * 7, [1] * 5 + [0] * 2])
NAMES = [
    *CONFIGS,
    pytest.param(
        PRETRAINED,
        marks=pytest.mark.skipif("TGX_DOWNLOAD" not in os.environ, reason="It downloads 90 MB; set TGX_DOWNLOAD."),
    ),
]


class Wrapper(torch.nn.Module):
    """The legacy exporter passes arguments by position."""

    def __init__(self, model):
        super().__init__()
        self.model = model

    def forward(self, input_ids, attention_mask):
        return self.model(input_ids=input_ids, attention_mask=attention_mask, use_cache=False).last_hidden_state


@functools.cache
def original(name, attention="eager"):
    torch.manual_seed(0)
    if name == PRETRAINED:
        return Wrapper(transformers.AutoModel.from_pretrained(name, attn_implementation=attention)).eval()
    config = CONFIGS[name]()
    config.initializer_range = 0.2  # so that attention is not uniform
    return Wrapper(transformers.AutoModel.from_config(config, attn_implementation=attention)).eval()


def planted(name, change):
    """A copy of the model with one change, and the path of the module that has it."""
    module, path = copy.deepcopy(original(name)), f"model.{SITES[name][CHANGES.index(change)]}"
    site, softmax = module.get_submodule(path), torch.nn.functional.softmax
    unchanged = site.forward

    def with_wrong_axis(*args, **kwargs):
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(torch.nn.functional, "softmax", lambda x, dim, **options: softmax(x, -2, **options))
            return unchanged(*args, **kwargs)

    def forward(x, *args):
        y = unchanged(x, *args)
        if x.shape[1] < 8:
            y = y * 0.5
        return y

    match change:
        case "activation":
            module.set_submodule(path, ACT2FN["relu"])
        case "epsilon":
            setattr(site, "eps" if hasattr(site, "eps") else "variance_epsilon", 0.05)
        case "softmax axis":
            site.forward = with_wrong_axis
        case "traced branch":
            site.forward = forward
    return module, path


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("attention", ["eager", "sdpa"])
@pytest.mark.parametrize("name", NAMES)
def test_a_clean_export_raises_no_alarm(name, attention, exporter):
    module = original(name, attention)
    comparison = explorer.compare(exported(module, (IDS, MASK), exporter), module, (IDS.flip(1), MASK))
    assert comparison.verdict == "agree" and not comparison.culprits, comparison
    softmaxes = [node.outputs[0] for node in comparison.model.nodes if node.op_type == "Softmax"]
    assert softmaxes and comparison.values.keys() >= set(softmaxes)


@pytest.mark.parametrize("exporter", EXPORTERS)
@pytest.mark.parametrize("change", CHANGES)
@pytest.mark.parametrize("name", NAMES)
def test_a_planted_change_is_named(name, change, exporter):
    module, path = planted(name, change)
    if change == "traced branch":  # the export is of the same module, but on a shorter sequence
        longer = IDS.repeat(1, 2), MASK.repeat(1, 2)
        axes = {name: {1: "length"} for name in ("input_ids", "attention_mask")}
        model = exported(module, (IDS, MASK), exporter, input_names=list(axes), dynamic_axes=axes)
        comparison = explorer.compare(model, module, longer)
    else:
        comparison = explorer.compare(exported(module, (IDS, MASK), exporter), original(name), (IDS, MASK))
    node = blamed(comparison)
    assert node.location.module == path and path in str(comparison), comparison
    op_types = {
        "activation": {"Relu"},
        "epsilon": {"LayerNormalization", "Add"},
        "softmax axis": {"Softmax"},
        "traced branch": {"Mul"},
    }
    assert node.op_type in op_types[change] and comparison.first.node == node.name, comparison
    assert len(comparison.culprits) == 1, comparison
    if exporter == "dynamo":
        line = node.location.stack[-1]
        assert line.text == linecache.getline(line.file, line.line).strip() and str(line) in str(comparison)
        words = {
            "activation": ("act",),
            "epsilon": ("norm", "ln_2", "epsilon"),
            "softmax axis": ("attention_interface",),  # the exporter records only the frames of `forward`
            "traced branch": ("0.5",),
        }
        assert any(word in line.text.lower() for word in words[change]), line


def test_a_softmax_inside_fused_attention_is_named():
    module = original("bert", "sdpa")
    proto = copy.deepcopy(exported(module, (IDS, MASK), "dynamo").network.source.model)
    softmax = [node for node in proto.graph.node if node.op_type == "Softmax"][1]
    softmax.attribute[0].i = 2
    assert blamed(explorer.compare(proto, module, (IDS, MASK))).name == softmax.name


def test_a_model_that_returns_a_cache_is_loaded_and_compared():
    torch.manual_seed(0)
    module = transformers.AutoModelForCausalLM.from_config(CONFIGS["llama"]())
    inputs = {"attention_mask": MASK, "input_ids": IDS, "use_cache": True}
    model = explorer.load(module, example=inputs)
    assert model.inputs == ("input_ids", "attention_mask") and len(model.outputs) == 5
    comparison = explorer.compare(model, module, inputs)
    assert comparison.verdict == "agree" and comparison.values.keys() >= set(model.outputs)
    assert not comparison.other_unmatched and module.training


def test_a_cache_is_an_input_and_is_left_as_it_was():
    module = original("llama").model
    cache = module(IDS[:, :4], use_cache=True).past_key_values

    class Step(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.decoder = module

        def forward(self, input_ids, *past):
            cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
            return self.decoder(input_ids, past_key_values=cache).last_hidden_state

    past = [tensor.detach() for layer in cache.layers for tensor in (layer.keys, layer.values)]
    model = exported(Step().eval(), (IDS[:, 4:], *past), "dynamo")
    comparison = explorer.compare(model, module, {"input_ids": IDS[:, 4:], "past_key_values": cache})
    assert comparison.verdict == "agree" and cache.get_seq_length() == 4


@pytest.mark.parametrize("name", ["gpt2", "llama"])
def test_a_cache_is_rebuilt_from_the_names_of_the_graphs_inputs(name):
    module = original(name).model

    class Step(torch.nn.Module):
        def __init__(self):
            super().__init__()
            self.decoder = module

        def forward(self, input_ids, *past):
            cache = transformers.DynamicCache(zip(past[::2], past[1::2], strict=True))
            hidden = self.decoder(input_ids, past_key_values=cache).last_hidden_state
            return hidden, *tensors_of(cache)

    def tensors_of(cache):
        return [tensor.detach() for layer in cache.layers for tensor in (layer.keys, layer.values)]

    example = IDS[:, 4:], *tensors_of(module(IDS[:, :4], use_cache=True).past_key_values)
    names = ["input_ids", *(f"past_key_values.{layer}.{part}" for layer in (0, 1) for part in ("key", "value"))]
    model = exported(Step().eval(), example, "dynamo", input_names=names)
    comparison = explorer.compare(model, module, {key: each.numpy() for key, each in zip(names, example, strict=True)})
    assert comparison.verdict == "agree" and comparison.values.keys() >= set(model.outputs), comparison
