"""Control flow primitives, assertions, and the nodes that call functions."""

from __future__ import annotations

from explorer.formats.op_schema import Entries, OpSchema
from explorer.formats.tensorflow.ops import StringFormat
from explorer.formats.tensorflow.tensors import Function, TfNode
from explorer.graph import Branch, Call, Carried, Case, Gate, Invariant, Last, OperandError, While
from explorer.ops.array.reshaping import Identity
from explorer.ops.base.composites import Fused
from explorer.ops.control_flow import Assert, CheckFinite, CheckShape, Marker, Relay, Relays, Switch, SwitchByIndex
from explorer.ops.op import Op


def functions_of(node: TfNode) -> list[tuple[str, Function]]:
    """The role and the function of each of the node's bodies, in order."""
    named = {
        "While": {"cond": "cond", "body": "body"},
        "If": {"then": "then_branch", "else": "else_branch"},
        "PartitionedCall": {"": "f"},
    }.get(node.op_type.removeprefix("Stateless").removeprefix("Stateful"))
    if named is None:
        found = [(f"case {at}", function) for at, function in enumerate(node["branches"])]
    else:
        found = [(role, node[attribute]) for role, attribute in named.items()]
    if not found or not all(isinstance(function, Function) for _, function in found):
        raise OperandError("its attributes do not name the functions that it runs")
    return [(role or function.name, function) for role, function in found]


def _while(node: TfNode) -> While:
    places = range(len(node["T"]))
    return While(tuple(Carried(at, at, at) for at in places), tuple(map(Last, places)))


def _arguments(node: TfNode) -> tuple[tuple[Invariant, ...], ...]:
    return (tuple(Invariant(at + 1, at) for at in range(len(node["Tin"]))),) * len(functions_of(node))


def _enter(node: TfNode) -> Op:
    iterations = "every iteration" if node.flag("is_constant", False) else "the first iteration"
    return Relay(f"Hands its input to {iterations} of the frame {node.text('frame_name', '')!r}.")


def _format(node: TfNode) -> Op:
    return StringFormat(node.text("template", "%s"), node.text("placeholder", "%s"), node.integer("summarize", 3))


_MERGE = Marker("Passes on whichever of its inputs is live, and gives that input's position.")
_NEXT = Relay("Hands its input to a Merge in the next iteration, which takes place if any such input is live.")
_EXIT = Relay("Takes a value out of its frame, once the frame has ended.")
INPUT = Marker("Stands for an input of the model.")

TABLE: Entries = {
    "Assert": OpSchema("bool(0) T ->", lambda node: Assert(node.integer("summarize", 3))),
    "Case StatelessCase": OpSchema("int32 Tin -> Tout", lambda node: Case(_arguments(node))),
    "CheckNumerics CheckNumericsV2": OpSchema("T -> T where T:float", lambda node: CheckFinite(node["message"])),
    "ControlTrigger": OpSchema("->", Marker("Waits for other nodes, and is live even if they are dead."), Gate.TRIGGER),
    "EnsureShape": OpSchema("T -> T", lambda node: CheckShape(node.shape("shape"))),
    "Enter": OpSchema("T -> T", _enter, Gate.START),
    "Exit": OpSchema("T -> T", _EXIT, Gate.EXIT),
    "Identity Snapshot StopGradient PreventGradient GuaranteeConst DeepCopy": OpSchema("T -> T", Identity()),
    "IdentityN": OpSchema("T -> T", Relays()),
    "If StatelessIf": OpSchema("Tcond Tin -> Tout", lambda node: Branch(_arguments(node), truthy=True)),
    "LoopCond": OpSchema("bool(0) -> bool", Relay("Marks the condition of its loop.")),
    "Merge": OpSchema("T*N -> output:T value_index:int32", _MERGE, Gate.MERGE),
    "NextIteration": OpSchema("T -> T", _NEXT, Gate.NEXT),
    "NoOp": OpSchema("->", Marker("Does nothing, but only after the nodes that it waits for.")),
    "PartitionedCall StatefulPartitionedCall": OpSchema("Tin -> Tout", Call()),
    "Placeholder PlaceholderV2": OpSchema("-> dtype", INPUT, Gate.INPUT),
    "PlaceholderWithDefault": OpSchema("dtype -> dtype", Relay("Gives its default, unless it is fed.")),
    "Print": OpSchema("T U -> T", Fused(lambda do, x, *shown: x, "Passes its first input on. It prints nothing here.")),
    "PrintV2": OpSchema("string ->", Marker("Would print its input. It prints nothing here.")),
    "RefEnter": OpSchema("&T -> &T", _enter, Gate.START),
    "RefExit": OpSchema("&T -> &T", _EXIT, Gate.EXIT),
    "RefIdentity": OpSchema("&T -> &T", Identity()),
    "RefMerge": OpSchema("&T*N -> output:&T value_index:int32", _MERGE, Gate.MERGE),
    "RefNextIteration": OpSchema("&T -> &T", _NEXT, Gate.NEXT),
    "RefSwitch": OpSchema("&T bool(0) -> output_false:&T output_true:&T", Switch(), Gate.SWITCH),
    "StringFormat": OpSchema("T -> string", _format),
    "Switch": OpSchema("T bool(0) -> output_false:T output_true:T", Switch(), Gate.SWITCH),
    "_SwitchN": OpSchema("T int32(0) -> T*num_outs", lambda node: SwitchByIndex(node["num_outs"]), Gate.SWITCH),
    "While StatelessWhile": OpSchema("T -> T", _while),
}
