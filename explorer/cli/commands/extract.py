"""`tgx extract`: a part of a model, with the inputs that it had in a run."""

from __future__ import annotations

from argparse import Namespace

from explorer.api.excerpt import Excerpt
from explorer.api.model import Model
from explorer.cli.engine import add_engine_options, load_on_engine
from explorer.cli.inputs import add_inputs_option, given_or_sample_inputs
from explorer.cli.shared import SUCCESS, Commands, add_command, print_json, remark
from explorer.errors import InputError
from explorer.io.writing import Target


def add_to(commands: Commands) -> None:
    purpose = "cut out some nodes as a model of their own; by default, the node at which a run fails"
    command = add_command(commands, extract, purpose, "a node that fails")
    what = command.add_mutually_exclusive_group()
    what.add_argument("--output", action="append", metavar="NAME", help="a value for it to give; may be repeated")
    what.add_argument("--node", metavar="NAME", help="this node alone, with the inputs that it has in a run")
    command.add_argument("--start", action="append", metavar="NAME", help="a value for it to take; may be repeated")
    command.add_argument("--body", action="store_true", help="the whole body around the node")
    command.add_argument(
        "--iteration", type=int, action="append", metavar="N", help="repeat it for nested loops, outermost first"
    )
    add_inputs_option(command, "none with --output, or else seeded sample inputs")
    add_engine_options(command)
    command.add_argument("--save", metavar="FILE.onnx", help="write it, and any inputs as FILE.inputs.npz")


def extract(options: Namespace) -> int:
    if options.output and options.body:
        raise InputError("--body takes the body around a node, so give --node in place of --output.")
    model = load_on_engine(options)
    is_static = options.output and options.inputs is None and options.iteration is None
    found = model.extract(options.output, start=options.start) if is_static else _from_a_run(model, options)
    files = [] if options.save is None else _save(found, options.save)
    if files and Target(options.save).is_stdout:
        return SUCCESS
    network = (found if isinstance(found, Model) else found.model).network
    if options.json:
        inputs, outputs = (
            {name: str(network.values[name].declared) for name in names}
            for names in (network.graph.inputs, network.graph.outputs)
        )
        nodes = [node.name for node in network.file_nodes]
        print_json({"model": model.network.name, "nodes": nodes, "inputs": inputs, "outputs": outputs, "files": files})
    else:
        print(found)
        remark(f"Wrote {' and '.join(files)}." if files else "Nothing was written. For ONNX, add --save FILE.onnx.")
    return SUCCESS


def _from_a_run(model: Model, options: Namespace) -> Excerpt:
    network, debugger = model.network, model.debug(given_or_sample_inputs(model, options))
    if options.output:
        makers = [maker for name in options.output if (maker := network.producer(network.value(name).name))]
        node = max(makers, key=lambda maker: len(network.enclosing(maker)), default=None)
    else:
        node = options.node
    if node is not None:
        debugger.goto(node, options.iteration)
    elif not options.output:
        debugger.resume()
        if debugger.error is None and not debugger.finished:
            raise InputError(f"The run did not finish. {debugger.status} Say what to extract with --node or --output.")
        if debugger.error is None or options.iteration:
            cause = "--iteration needs a node" if options.iteration else "No node fails for these inputs"
            raise InputError(f"{cause}. Say what to extract with --node or --output.")
        remark(f"{debugger.error.message} {debugger.error.advice}".rstrip())
    return debugger.extract(options.output, start=options.start, body=options.body)


def _save(found: Model | Excerpt, path: str) -> list[str]:
    """Saves the part, and returns the paths of the files written."""
    found.save(path)
    values = [] if isinstance(found, Model) else [found.values_path(path)]
    return [str(each) for each in (Target(path).path, *values)]
