"""Prepares machines for one model, runs them to the end, and explains the runs that go wrong."""

from __future__ import annotations

import functools
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from explorer.debugger.failures import explained
from explorer.engines.default import DefaultEngine
from explorer.errors import InputError, NodeError
from explorer.evaluator import Machine, Memory, Program
from explorer.evaluator.engine import Engine
from explorer.evaluator.runner import ProgressLine, run
from explorer.graph import DEAD, Handle, Network, Node
from explorer.graph.gc_pause import collector_paused
from explorer.inputs.arguments import several
from explorer.inputs.preparation import check_complete, size_disagreement
from explorer.notes import note
from explorer.solver.control_flow.zero_trips import ZeroTrips

DEFAULT_MAX_STEPS = 10_000_000
DEFAULT_MEMORY = 512 * 2**20


def _check_result(name: str, result: Any) -> None:
    if result is DEAD:
        raise InputError(
            f"'{name}' is dead for these inputs: it lies on the side of a Switch that is not taken.",
            advice="Ask for the Merge that follows it, or give its node among the `targets` of session.run().",
        )
    if isinstance(result, Handle):
        raise InputError(
            f"'{name}' is only {result}, not a tensor.",
            advice="Ask for a node that reads it, after running its initialiser if it has one; or see session.state.",
        )


def _no_outputs(network: Network) -> str:
    ends = [name for node in network.graph.nodes for name in node.outputs if name and not network.consumers[name]]
    why = ", and any tensor that it ends in may be dead" if network.has_dead_values and ends else ""
    among = f", such as {' or '.join(map(repr, ends[:4]))}" if ends else ""
    return (
        f"The model names no outputs{why}, so a run gives nothing. "
        f"Ask for values{among}, with `outputs` or tgx's --output."
    )


class ModelRunner:
    """Compiles and caches the programs of one network."""

    def __init__(self, network: Network, engine: Engine | None = None) -> None:
        self.network = network
        self.engine = engine or DefaultEngine(network)
        self._zero_trips = ZeroTrips(network)
        self._program = functools.lru_cache(maxsize=8)(self._compile)

    @collector_paused()
    def _compile(
        self, outputs: tuple[str, ...] | None, targets: tuple[Node, ...], keep_bytes: int, stepwise: bool, types: object
    ) -> Program:
        """`types` is only part of the cache's key: a program checks each node's dtypes and ranks once."""
        return Program(
            self.network,
            outputs,
            frozenset(targets),
            zero_trip_types=self._zero_trips,
            keep_bytes=keep_bytes,
            engine=self.engine,
            kernels=(lambda node, kernel: kernel) if stepwise else None,  # such a program overwrites no operand
        )

    @functools.cached_property
    def effects(self) -> tuple[Node, ...]:
        """The top-level nodes that change the state."""
        return tuple(node for node in self.network.graph.nodes if node.has_effect)

    @functools.cached_property
    def sinks(self) -> tuple[Node, ...]:
        """The top-level nodes that every call of a session runs, whichever outputs it names."""
        inner = (node for node in self.network.nodes if node.op.is_sink)
        return tuple(dict.fromkeys((*self.network.enclosing(node), node)[0] for node in inner))

    def output_names(self, outputs: str | Iterable[str] | None) -> list[str]:
        if outputs is None:
            return list(self.network.graph.outputs)
        values = [self.network.value(name) for name in several(outputs, "outputs", "value names")]
        for value in values:
            if value.owner is not None:
                raise InputError(
                    f"'{value.name}' lies inside '{value.owner}', so a run may give it many values or none. "
                    f"Use model.debug(inputs).history({value.name!r})."
                )
        return [value.name for value in values]

    def note_if_fruitless(self) -> None:
        """For a run that asks for nothing in particular."""
        network = self.network
        if not network.graph.outputs and not self.effects:
            note(_no_outputs(network))

    def target_nodes(self, targets: str | Node | Iterable[str | Node]) -> tuple[Node, ...]:
        nodes = tuple(map(self.network.node, several(targets, "targets", "node names")))
        for node in nodes:
            if node.owner is not None:
                raise InputError(f"{node.title} lies inside '{node.owner}'. Give that node as the target.")
        return nodes

    def start(
        self,
        inputs: Mapping[str, Any],
        memory: Memory,
        outputs: Sequence[str] | None,
        targets: tuple[Node, ...] = (),
        keep_bytes: int = 0,
        *,
        stepwise: bool = False,
    ) -> Machine:
        """`stepwise` keeps each node's operands and results readable, as they are if `outputs` is None."""
        given = (*inputs.items(), *memory.state.items())
        types = tuple((name, getattr(data, "dtype", None), getattr(data, "ndim", None)) for name, data in given)
        program = self._program(None if outputs is None else tuple(outputs), targets, keep_bytes, stepwise, types)
        empty = {name: None for name in self.network.required_inputs if self.network.values[name].declared.optional}
        inputs = {**empty, **inputs}
        check_complete(self.network, inputs, filter(program.uses, self.network.required_inputs))
        return Machine(program, inputs, memory)

    def plain_program(self) -> Program:
        """The program of a run that asks for the model's outputs."""
        return self._program(self.network.graph.outputs, self.effects, 0, False, ())

    def start_plain(self, inputs: Mapping[str, Any]) -> Machine:
        """A machine that computes the model's outputs from fresh state."""
        return self.start(inputs, Memory(0, dict(self.network.saved_state())), self.network.graph.outputs, self.effects)

    def finish(self, machine: Machine, inputs: Mapping[str, Any], max_steps: int) -> None:
        """Runs the machine to its end, or raises."""
        with ProgressLine():
            run(machine, max_steps)
        disagreement = size_disagreement(self.network, inputs)
        if machine.failure and disagreement:
            raise InputError(disagreement, advice="Make them agree.", details=[f"As a result, {machine.failure}"])
        if machine.failure:
            raise explained(machine, inputs)
        if not machine.finished:
            node = machine.innermost_loop or machine.node
            raise NodeError(
                f"The run made {max_steps:,} steps without finishing, and was stopped {machine.position}.",
                node.name if node else "",
                machine.iterations,
                is_model_fault=False,
                advice=f"If {node.title if node else 'it'} never ends, look inside with model.debug(); "
                "if it does, raise max_steps.",
            )
        for name in machine.program.outputs:
            _check_result(name, machine.read(name))
        if disagreement:
            note(f"{disagreement} The model ran, but its inferred facts need not hold.")
