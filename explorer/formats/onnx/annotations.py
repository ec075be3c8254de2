"""Carries what an ONNX file says about its graphs and values into a model that is written from it."""

from __future__ import annotations

import onnx

from explorer.graph import Network


def copy_annotations(network: Network, model: onnx.ModelProto) -> None:
    """Gives `model`, which was written from `network`, the doc strings and metadata of the network's file."""
    original = network.source.model.graph
    model.graph.MergeFrom(
        onnx.GraphProto(doc_string=original.doc_string or None, metadata_props=original.metadata_props)
    )
