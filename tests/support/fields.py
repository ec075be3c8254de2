"""Property checks of `explain` and of the fields, through the public API. Runs of the model are the oracle."""

import numpy as np

import explorer
from explorer.graph.dtypes import is_float
from tests.support.elements import assert_close, nudged


def _any_index(shape, rng):
    return tuple(int(rng.integers(size)) for size in shape)


def assert_path_holds(told, rng, tolerance, steps=6):
    """Follows random terms backwards. Each formula gives its stored result, and each term is an element that is read."""
    for _ in range(steps):
        assert told.lines[0].result in repr(told) and "tgx-arithmetic" in told._repr_html_()
        if (formula := told._found.formula) is not None:
            assert_close(formula.value, told.value, tolerance, repr(told))
        for term in (term for term in told.terms if term.inner is None):
            mask = told.reads[term.name]
            assert mask[term.index[0]][term.index[1:]] if isinstance(mask, list) else mask[term.index], told
        if not told.terms:
            return
        term = told.terms[rng.integers(len(told.terms))]
        told = told.follow(term)
        assert_close(told.value, term.value, tolerance if term.inner else 0, f"following {term}")


def assert_fields_hold(model, inputs, *, linear=(), tolerance=1e-3, samples=1, seed=0, session=None):
    """Checks random elements of each output against each input.

    Changing the input outside the receptive field does not change the element, and for the inputs named in `linear`,
    changing any one element inside does. Projective fields mirror it. `session()` gives a session to start from.
    """
    rng, session = np.random.default_rng(seed), session or model.session
    debugger, outputs = session().debug(inputs), session().run(inputs)
    tensors = {name: np.asarray(x) for name, x in inputs.items() if isinstance(x, np.ndarray | np.generic) and x.size}

    def rerun(name, index, source, mask):
        return session().run({**inputs, source: nudged(tensors[source], mask, rng)})[name][index]

    for name, y in outputs.items():
        for _ in range(samples if isinstance(y, np.ndarray) and y.size else 0):
            index = _any_index(y.shape, rng)
            assert_path_holds(debugger.explain(name, index), rng, 20 * tolerance if y.itemsize < 4 else tolerance)
            for source, x in tensors.items():
                where = f"{name}{list(index)} on {source}"
                field = debugger.receptive_field(name, index, source)
                assert (field.dtype, field.shape) == (bool, x.shape), where
                element = _any_index(x.shape, rng)
                assert debugger.projective_field(source, element, name)[index] == field[element], f"{where}{element}"
                try:
                    again = y[index] if field.all() else rerun(name, index, source, ~field)
                except explorer.ExplorerError:  # the model may refuse other indices or sizes
                    assert not is_float(x.dtype) or source not in linear
                    continue
                assert_close(again, y[index], tolerance, where)
                for inside in rng.permutation(np.flatnonzero(field))[:6] if source in linear else ():
                    alone = np.arange(x.size).reshape(x.shape) == inside
                    assert rerun(name, index, source, alone) != y[index], f"{where} does not read {inside}"
