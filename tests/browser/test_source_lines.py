"""From a node to its line of Python, in real JupyterLab."""

import importlib.util

import pytest
from playwright.sync_api import expect

from tests.formats.torch.stored import FOLDER, line_of

PLANTED = """
import copy, explorer, torch, transformers
sizes = dict(vocab_size=60, hidden_size=16, num_hidden_layers=2, num_attention_heads=2, intermediate_size=24)
bert = transformers.BertModel(transformers.BertConfig(**sizes)).eval()
wrong, ids = copy.deepcopy(bert), torch.arange(14).view(2, 7)
wrong.encoder.layer[1].output.LayerNorm.eps = 0.1
"""


def test_a_line_is_searched_for_and_shown_in_the_inspector(lab):
    widget = lab.explore(repr(str(FOLDER / "dynamo_clean.onnx")))
    place = f"net.py:{line_of('.softmax(')}"
    widget.get_by_label("Search").fill(f"{place} op:softmax")
    expect(widget.locator(".results").get_by_role("option")).to_contain_text([f"{place} in block"])
    lab.page.keyboard.press("Enter")
    for text in place, "Module block", ".softmax(self.axis)":
        expect(widget.locator(".source")).to_contain_text(text)


@pytest.mark.skipif(
    not all(map(importlib.util.find_spec, ("onnxscript", "transformers"))), reason="It needs the torch extra."
)
def test_a_comparison_with_a_module_opens_on_the_planted_change(lab):
    comparing = "comparison = explorer.compare(explorer.load(wrong, example=ids), bert, ids)"
    widget = lab.show(f"%%capture{PLANTED}{comparing}", "view = explorer.explore(comparison)\nview")
    expect(widget.locator(".source")).to_contain_text("encoder.layer.1.output.LayerNorm")
    expect(widget.locator(".source")).to_contain_text("self.LayerNorm(")
    expect(widget.locator(".tgx-drawer")).to_contain_text("modeling_bert.py")
