"""Runs a graph on NumPy, on a machine whose whole state can be copied."""

from explorer.evaluator.engine import Kernel
from explorer.evaluator.machine import Machine, Position, Stops
from explorer.evaluator.memory import Memory
from explorer.evaluator.program import Program
