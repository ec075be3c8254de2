"""`explorer.generate`, the Generation that it returns, and the comparison of two."""

from __future__ import annotations

import functools
from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from explorer.analysis.compare.sides.base import UncachedSide
from explorer.analysis.generation.choice import Sampling
from explorer.analysis.generation.new_tokens import cut_to_new_tokens
from explorer.analysis.generation.record import Record, Stop
from explorer.api.analysis import GenerationBase
from explorer.api.comparer import next_call
from explorer.api.comparison import Comparison, compare
from explorer.api.decoding import Decoding
from explorer.api.generator import Generator
from explorer.api.session import Session
from explorer.cancellation import check_cancelled
from explorer.errors import InputError, NodeError
from explorer.graph import Array
from explorer.inputs.arguments import by_name, whole_number
from explorer.model_runner import DEFAULT_MAX_STEPS
from explorer.notes import collected_notes, note
from explorer.views import generations
from explorer.views.display import Display, Displayed

if TYPE_CHECKING:
    from explorer.api.debugger import Debugger


def generate(
    model: Any,
    prompt: Any,
    tokenizer: Any = None,
    tokens: int = 16,
    *,
    encoder: Any = None,
    seed: int | None = None,
    temperature: float | None = None,
    top_k: int | None = None,
    top_p: float | None = None,
    eos_token_id: Any = None,
    decoder_start_token_id: Any = None,
    inputs: Mapping[str, Any] | None = None,
    roles: Mapping[str, str] | None = None,
    feedback: Mapping[str, str] | None = None,
) -> Generation:
    """Decodes with a language model, and returns a Generation with the new tokens and the session that made them.

    Args:
        model: A decoder, as a Model or anything that `load` takes; an export's folder; or `(encoder, decoder)`.
        prompt: Text, or a list of ids. For an encoder of sound or images, a file or an array.
        tokenizer: As for `Model.with_tokenizer`. By default, the `tokenizer.json` beside the model.
        tokens: The most tokens to add.
        encoder: The decoder's encoder. By default, the one beside it.
        seed, temperature, top_k, top_p: With any of these, tokens are sampled. Otherwise decoding is greedy.
        eos_token_id: The token or tokens that end the text; `[]` for none. By default, from the model's settings.
        decoder_start_token_id: The token or tokens that an encoder's decoder starts with. By default, likewise.
        inputs: Values for further inputs. A function is called with the numbers of cached and of new tokens.
        roles: What inputs hold, if their names do not say: "ids", "mask", "positions" and so on; or "scores".
        feedback: Maps outputs to the inputs that they feed in the next call, for a cache that is not found.

    >>> explorer.generate(explorer.examples.load("counting"), [3, 4], tokens=3).ids
    [5, 6, 7]
    """
    limit, sampling = whole_number(tokens, "tokens"), Sampling.of(seed, temperature, top_k, top_p)
    generator = Generator(
        model,
        encoder,
        prompt,
        tokenizer,
        end=eos_token_id,
        start=decoder_start_token_id,
        given=by_name(inputs, "inputs", "names to values"),
        roles=roles,
        feedback=feedback,
    )
    return Generation(generator, sampling, limit)


class Generation(Displayed, GenerationBase):
    """The result of `explorer.generate`. Tokens are counted from 0, without the prompt.

    Attributes:
        session: The decoder's session after the last call. It can continue, and has the history of any value.
        encoder_session: The session of the encoder's one call, or None.
        prompt_ids: The ids of the prompt, if it is text.
        calls: For each token, the number of the session's call that scored it; None if another model did.

    >>> generation = explorer.generate(explorer.examples.load("counting"), [7], eos_token_id=9)
    >>> generation.ids, generation.stopped, generation.session.calls
    ([8, 9], 'end', 2)
    """

    def __init__(self, generator: Generator, sampling: Sampling, limit: int) -> None:
        self._generator, self.prompt_ids = generator, generator.prompt_ids
        self.encoder_session = generator.source.session
        self.calls: list[int | None] = []
        model = generator.decoder.model
        self._record = Record(model.network.name, model.tokenizer, sampling)
        with collected_notes() as notes:
            self.session = self._decode(limit)
        self._revision = self.session._revision
        self.session._next_token = generator.next_token(sampling)
        for remark in notes[:1]:  # every call would repeat it, with other sizes
            note(remark)
        if self._record.stop.is_early:
            note(generations.early_stop(self._record))

    def _decode(self, limit: int) -> Session:
        generator, record = self._generator, self._record
        decoding = generator.start()
        for step in range(limit):
            check_cancelled()
            if step and decoding.is_full:
                record.stop = Stop.FULL
                break
            session = decoding.session
            try:
                logits = generator.allowed(decoding.logits(), step)
            except NodeError as error:
                if not step:
                    raise
                record.stop, record.error = Stop.FAILURE, error
                break
            if not np.isfinite(logits.max()):
                record.stop = Stop.NOT_FINITE
                break
            decoding.tokens.append(token := record.choose(logits))
            self.calls.append(session.calls - 1 if session is decoding.session else None)
            if token in generator.special.ends:
                record.stop = Stop.END
                break
        return decoding.session

    @property
    def ids(self) -> list[int]:
        """The new tokens, including any end-of-text token."""
        return list(self._record.ids)

    @property
    def text(self) -> str | None:
        """The new tokens as text, without special tokens. None if there is no tokenizer."""
        return self._record.text

    @property
    def scores(self) -> Array:
        """The logits from which each token was chosen, as `[tokens, vocabulary]`."""
        return np.stack(self._record.logits) if self._record.ids else np.zeros((0, 0), np.float32)

    @property
    def stopped(self) -> str:
        """Why it stopped: "end" of text, the "limit" of tokens, a "full" model, "not_finite" scores or a "failure"."""
        return self._record.stop.value

    @property
    def error(self) -> NodeError | None:
        """The error of the call that failed, if one did."""
        return self._record.error

    def debug(self, token: int = 0) -> Debugger:
        """Returns a Debugger for the call that scores a token.

        Args:
            token: Its number. One more than the last gives the call that comes next, or that failed.
        """
        token = whole_number(token, "token")
        call = self.calls[token] if token < len(self.calls) else None
        if call is not None and self.session._revision == self._revision and self.session.tokens(call):
            return self.session.debug(call=call)
        decoding, inputs = self._before(token)
        return decoding.session.debug(inputs)

    def _before(self, token: int) -> tuple[Decoding, dict[str, Any]]:
        """Decodes again. Returns a decoding that is about to score a token, and the inputs for that call."""
        if token > len(self.ids):
            raise InputError(f"There is no token {token}: the generation has {len(self.ids)}, counted from 0.")
        with collected_notes():
            decoding = self._generator.start(self.ids[:token])
            inputs = decoding.next_inputs()
        return decoding, inputs

    def compare(self, other: Generation | Sequence[int], **options: Any) -> GenerationComparison:
        """Finds the first token at which two generations diverge, as `explorer.compare(one, other)` does.

        Args:
            other: A generation from the same prompt, or the new ids that another runtime gave.
            options: For the comparison of a call node by node, as for `explorer.compare`. The tokens must be equal.
        """
        return GenerationComparison(self, other, options)

    def to_dict(self) -> dict[str, Any]:
        """Returns the plain data that `tgx generate --json` prints."""
        return {"prompt_ids": self.prompt_ids, **generations.record_of(self._record)}

    def _display(self) -> Display:
        return generations.display(self._record)


class GenerationComparison(Displayed):
    """Where two generations diverge, and how close the choice was.

    Attributes:
        token: The number of the first token that differs, or None.
        ids: What each side chose there, or None.
        margins: For each side, the logit of its own choice minus that of the other's. None for a list of ids.

    >>> generation = explorer.generate(explorer.examples.load("counting"), [0], tokens=3)
    >>> divergence = generation.compare([1, 2, 4])
    >>> divergence.verdict, divergence.token, divergence.ids
    ('diverge', 2, (3, 4))
    """

    def __init__(self, one: Generation, other: Generation | Sequence[int], options: Mapping[str, Any]) -> None:
        self._options = options
        self._one, self._other = one, other if isinstance(other, Generation) else None
        if self._other and self._other.prompt_ids != one.prompt_ids:
            raise InputError("The two generations have different prompts or tokenizers. Give both the same.")
        theirs = other._record if isinstance(other, Generation) else other
        self._divergence = divergence = one._record.divergence(theirs)
        self.token, self.ids, self.margins = divergence.token, divergence.ids, divergence.margins

    @property
    def verdict(self) -> str:
        """One of "agree", for the same tokens; "diverge"; and "inconclusive" if one stops before the other or fails."""
        return self._divergence.verdict

    @property
    def agrees(self) -> bool:
        """Whether the verdict is "agree"."""
        return self.verdict == "agree"

    @property
    def margin(self) -> float | None:
        """By how many logits the first side preferred its token to the other side's. Near 0, rounding can decide."""
        return self.margins[0]

    @functools.cached_property
    def comparison(self) -> Comparison | None:
        """The call that scored `token`, compared node by node as by `compare_call()`. None if they do not diverge."""
        return None if self.token is None else self.compare_call()

    def compare_call(self, token: int | None = None, *, same_state: bool = False, **options: Any) -> Comparison:
        """Decodes again up to a token, and compares the two calls that score it, node by node.

        If only one side has a cache, it is the comparison's model, and the other's values are cut to the new tokens.

        Args:
            token: Any token up to the one at which they diverge, which is the default.
            same_state: Whether the other side gets the first side's cache, so that only this call's errors show.
            options: As for `explorer.compare`, such as `rtol` and `mapping`.
        """
        token = self.token if token is None else whole_number(token, "token")
        if self._other is None:
            raise InputError("The other side is only a list of ids. To look at this side, use generation.debug(token).")
        if token is None or (self.token is not None and token > self.token):
            raise InputError("Give a `token` before which both generations are the same, such as 0.")
        sides, options = (self._one._before(token), self._other._before(token)), {**self._options, **options}
        (ours, inputs), (theirs, other_inputs) = sides
        if (ours.new, ours.width) != (theirs.new, theirs.width):
            cached, whole = sorted(sides, key=lambda side: (len(side[0].new), side[0].width))
            return compare(cached[0].session, _cut_to_new_tokens(cached, whole), cached[1], **options)
        if same_state:
            state = theirs.session.state
            state.update({key: data for key, data in ours.session.state.items() if key in state})
        return compare(ours.session, theirs.session, inputs, other_inputs=other_inputs, **options)

    def to_dict(self) -> dict[str, Any]:
        """Returns the result as plain data."""
        return generations.divergence_record(self._divergence)

    def _display(self) -> Display:
        return generations.divergence_display(self._divergence)


def _cut_to_new_tokens(*sides: tuple[Decoding, Mapping[str, Any]]) -> UncachedSide:
    """The values of the second side's next call, for the tokens that the first side is given."""
    (cached, _), (whole, _) = sides
    ours, theirs = (
        next_call(decoding.session, decoding.session._with_feedback(inputs), DEFAULT_MAX_STEPS)
        for decoding, inputs in sides
    )
    new = range(cached.new.start - whole.new.start, len(whole.new))
    if cached.width != len(new):
        raise InputError(
            "The two models pad their tokens to different lengths, so their values cannot be lined up.",
            advice="Look at each with generation.debug(token), or compare generation.scores.",
        )
    return cut_to_new_tokens(ours, theirs, (cached.scores, whole.scores), new, whole.width)
