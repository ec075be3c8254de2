"""The roles of axes that several layers share."""

from __future__ import annotations

from explorer.graph.axis_roles import AxisRole
from explorer.solver import Rules, Variable


def state_image_roles(s: Rules, x: Variable, *others: Variable) -> None:
    """States that the tensors are `[batch, channels, *spatial]`, of which the last two are the height and the width.

    A single spatial axis gets no role. Nor do two if just one has size 1, which is how formats write a 1-D layer.
    """
    spatial: list[AxisRole | None] = [None] * (len(x.dims) - 2)
    if len(spatial) > 1 and (x.dims[-2].content == 1) == (x.dims[-1].content == 1):
        spatial[-2:] = AxisRole.HEIGHT, AxisRole.WIDTH
    for image in (x, *others):
        s.roles(image, AxisRole.BATCH, AxisRole.CHANNEL, *spatial)


def state_attention_roles(s: Rules, *tensors: Variable | None) -> None:
    """States that each tensor is `[batch, tokens, features]` or `[batch, heads, tokens, features]`."""
    for tensor in filter(None, tensors):
        heads = [AxisRole.HEAD] if len(tensor.dims) == 4 else []
        s.roles(tensor, AxisRole.BATCH, *heads, AxisRole.TIME, None)
