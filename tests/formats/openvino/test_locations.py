"""An IR that was converted from PyTorch names each layer after its module."""

from pathlib import Path

import explorer

BERT = Path(__file__).parents[2] / "corpus/openvino/torch_tiny_bert/model.xml"


def test_layers_have_their_module_but_no_line():
    model = explorer.load(BERT)
    named = [node for node in model.nodes if node.name.startswith("__module.")]
    assert len(named) > 50
    for node in named:
        assert node.location[:3] == (None, None, node.name.partition("/")[0].removeprefix("__module."))
    assert all(node.location is None for node in model.nodes if "/" not in node.name and "." not in node.name)
    debugger = model.debug(model.sample_inputs())
    debugger.break_at(module="bert.pooler", op_type="Tanh")
    assert debugger.resume().node.name == "__module.bert.pooler.activation/aten::tanh/Tanh"
