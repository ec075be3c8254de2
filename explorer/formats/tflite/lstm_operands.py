"""The names and the positions of an LSTM's 24 operands."""

from typing import NamedTuple


class Gate(NamedTuple):
    weights: int
    recurrence: int
    peephole: int
    bias: int
    norm: int


_GATE_NAMES = "input", "forget", "cell", "output"
NAMES = (
    "input",
    *(f"{source}_to_{gate}" for source in ("input", "recurrent") for gate in _GATE_NAMES),
    *(f"cell_to_{gate}" for gate in _GATE_NAMES if gate != "cell"),
    *(f"{gate}_bias" for gate in _GATE_NAMES),
    *("projection", "projection_bias", "output_state", "cell_state"),
    *(f"{gate}_norm" for gate in _GATE_NAMES),
)
ABSENT = len(NAMES)
GATES = INPUT, FORGET, CELL, OUTPUT = (
    Gate(1, 5, 9, 12, 20),
    Gate(2, 6, 10, 13, 21),
    Gate(3, 7, ABSENT, 14, 22),
    Gate(4, 8, 11, 15, 23),
)
PROJECTION, PROJECTION_BIAS = 16, 17
STATES = 18, 19
"""The last output, and the cell's memory."""
