"""How a case of one layer is written. An array is an input of the model, and a list a constant."""

import itertools
from dataclasses import dataclass

import numpy as np

from tests.formats.openvino.nets import Net, element_type, numbers

CASES = []


@dataclass(frozen=True)
class Fixed:
    """An array that is to be a constant."""

    array: np.ndarray


@dataclass(frozen=True)
class Case:
    kind: str
    operands: tuple
    outputs: int
    attributes: dict
    number: int

    def __str__(self):
        return f"{self.kind}.{self.number}"

    @property
    def inputs(self):
        return {f"x{at}": operand for at, operand in enumerate(self.operands) if isinstance(operand, np.ndarray)}

    def save(self, folder, dynamic=False):
        net = Net()
        parameters = {
            name: net.parameter(name, element_type(array.dtype), ["?"] * array.ndim if dynamic else array.shape)
            for name, array in self.inputs.items()
        }
        operands = [parameters.get(f"x{at}", getattr(each, "array", each)) for at, each in enumerate(self.operands)]
        results = net.layer(self.kind, *operands, name="y", outputs=self.outputs, **self.attributes)
        return net.save(folder, *([results] if self.outputs == 1 else results))


def case(kind, *operands, outputs=1, **attributes):
    CASES.append(Case(kind, operands, outputs, attributes, sum(each.kind == kind for each in CASES)))


def each(**choices):
    return [dict(zip(choices, values, strict=True)) for values in itertools.product(*choices.values())]


def weights(*shape, phase=1.0):
    return Fixed(numbers(*shape, phase=phase) / 2)
