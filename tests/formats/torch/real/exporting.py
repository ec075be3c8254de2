import contextlib
import io
import warnings

import torch

import explorer

EXPORTERS = ("dynamo", "legacy")


def exported(module, example, exporter, **options):
    """The module's export by "dynamo" or "legacy", made without the explorer's help. `example` is a tuple."""
    with warnings.catch_warnings(), contextlib.redirect_stdout(io.StringIO()):
        warnings.simplefilter("ignore")
        if exporter == "dynamo":
            return explorer.load(torch.onnx.export(module, example, dynamo=True, verbose=False, **options).model_proto)
        file = io.BytesIO()
        torch.onnx.export(module, example, file, dynamo=False, **options)
        return explorer.load(file.getvalue())


def blamed(comparison):
    """The node that a comparison puts first among its culprits."""
    assert comparison.verdict == "diverge", comparison
    return comparison.model.network.node(comparison.culprits[0])
