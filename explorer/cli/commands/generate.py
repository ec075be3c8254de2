"""`tgx generate`: the tokens that a language model adds to a prompt."""

from __future__ import annotations

import re
from argparse import Namespace
from typing import Any

import explorer
from explorer.analysis.generation.layouts import decoder_in
from explorer.cli.engine import add_engine_options, on_engine
from explorer.cli.inputs import add_inputs_option, given_inputs, split_assignment
from explorer.cli.shared import MODEL_IS_WRONG, NO_VERDICT, SUCCESS, Commands, add_command, exit_code, print_json
from explorer.errors import InputError

_IDS = re.compile(r"\[\s*(\d{1,18}(\s*,\s*\d{1,18})*)\s*\]")


def add_to(commands: Commands) -> None:
    failure = "a call that fails, scores that are NaN, or generations that diverge"
    command = add_command(commands, generate, "decode with a language model", failure)
    command.add_argument(
        "prompt", metavar="PROMPT", help="text; ids, like '[1, 2]'; or a sound or image for an encoder"
    )
    command.add_argument("--tokens", type=int, default=16, metavar="N", help="the most to add (default: %(default)s)")
    command.add_argument("--encoder", metavar="MODEL", help="the decoder's encoder (default: the one beside it)")
    command.add_argument("--eos-token-id", action="append", metavar="TOKEN", help="ends the text; may be repeated")
    command.add_argument(
        "--decoder-start-token-id", action="append", metavar="TOKEN", help="starts the decoder; may be repeated"
    )
    command.add_argument(
        "--role", action="append", default=[], metavar="NAME=ROLE", help="what an input holds, like 'x=ids'"
    )
    command.add_argument(
        "--feedback", action="append", default=[], metavar="OUTPUT=INPUT", help="a part of the cache that is not found"
    )
    add_inputs_option(command, "none beside those that are worked out", has_prompt=True)
    sampling = command.add_argument_group("sampling", "With any of these, tokens are sampled. Otherwise it is greedy.")
    sampling.add_argument("--seed", type=int, metavar="N", help="the same seed gives the same tokens")
    sampling.add_argument("--temperature", type=float, metavar="T", help="divides the logits (default: 1)")
    sampling.add_argument("--top-k", type=int, metavar="K", help="sample among the K best tokens")
    sampling.add_argument("--top-p", type=float, metavar="P", help="sample among the best that add up to this chance")
    command.add_argument("--compare", metavar="OTHER", help="decode with this model too, and find where they diverge")
    add_engine_options(command)
    add_engine_options(command, "OTHER", "--other-")


def generate(options: Namespace) -> int:
    if options.compare is None and (options.other_provider or options.other_engine != "default"):
        raise InputError("--other-engine and --other-provider are for a second model. Give it with --compare.")
    generation = _generation(options, options.model, options.engine, options.provider, options.tokenizer)
    if options.compare is None:
        print_json(generation.to_dict()) if options.json else print(generation)
        if generation.error:
            return exit_code(generation.error)
        return MODEL_IS_WRONG if generation.stopped == "not_finite" else SUCCESS
    tokenizer = generation.session.model.tokenizer
    other = _generation(options, options.compare, options.other_engine, options.other_provider, tokenizer)
    divergence = generation.compare(other)
    if options.json:
        print_json({"model": generation.to_dict(), "other": other.to_dict(), **divergence.to_dict()})
    else:
        print(generation, other, divergence, sep="\n\n")
    has_failed = any(each.stopped in ("not_finite", "failure") for each in (generation, other))
    return SUCCESS if divergence.agrees else MODEL_IS_WRONG if divergence.ids or has_failed else NO_VERDICT


def _generation(options: Namespace, path: str, engine: str, providers: list[str] | None, tokenizer: Any) -> Any:
    model = on_engine(explorer.load(decoder_in(path), tokenizer=tokenizer), engine, providers)
    ids = _IDS.fullmatch(options.prompt)
    return explorer.generate(
        model,
        [int(token) for token in ids[1].split(",")] if ids else options.prompt,
        tokens=options.tokens,
        encoder=options.encoder and on_engine(explorer.load(options.encoder), engine, providers),
        seed=options.seed,
        temperature=options.temperature,
        top_k=options.top_k,
        top_p=options.top_p,
        eos_token_id=_tokens(options.eos_token_id),
        decoder_start_token_id=_tokens(options.decoder_start_token_id),
        inputs=given_inputs(model, options),
        roles=dict(split_assignment(text, (*model.inputs, *model.outputs)) for text in options.role),
        feedback=dict(split_assignment(text, model.outputs) for text in options.feedback),
    )


def _tokens(texts: list[str] | None) -> list[int | str] | None:
    return None if texts is None else [int(text) if text.isdecimal() else text for text in texts]
