"""A PyTorch module that is run for each set of inputs of a comparison. Importing this file imports torch."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from explorer.analysis.compare.sides.module_side import ModuleSide
from explorer.formats.torch.arguments import Arguments, from_graph_inputs, parameter_names, to_graph_inputs
from explorer.formats.torch.caches import with_cache_rebuilt
from explorer.formats.torch.recording import run_eagerly
from explorer.formats.torch.state import uncompiled
from explorer.graph import Network
from explorer.inputs.preparation import Inputs


class EagerModule:
    def __init__(self, module: Any, network: Network, own_inputs: Any) -> None:
        """`own_inputs` are arguments that the user gives to the module alone, or None."""
        self._module, self._names, self._own_inputs = uncompiled(module), network.required_inputs, own_inputs

    def graph_inputs(self, inputs: Inputs) -> Inputs:
        """Flattens `inputs` if they have the form of the module's arguments rather than that of the graph's inputs."""
        return to_graph_inputs(self._module, inputs, self._names) or inputs

    def run(self, given: Mapping[str, Any], inputs: Inputs) -> ModuleSide:
        """`given` is what the model gets for the user's `inputs`."""
        return ModuleSide.of(run_eagerly(self._module, self._arguments(given, inputs)))

    def _arguments(self, given: Mapping[str, Any], inputs: Inputs) -> Arguments:
        in_order = {name: given[name] for name in self._names if name in given}
        if isinstance(self._own_inputs, Mapping):
            shared = {name: given[name] for name in parameter_names(self._module) if name in given}
            return Arguments((), shared | dict(self._own_inputs))
        if self._own_inputs is not None:
            return Arguments.of(self._own_inputs)
        if to_graph_inputs(self._module, inputs, self._names) is not None:
            return Arguments.of(inputs)
        return from_graph_inputs(self._module, with_cache_rebuilt(self._module, in_order))
