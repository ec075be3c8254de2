"""Operations on the bits of integers."""

from __future__ import annotations

import numpy as np

from explorer.graph import Category
from explorer.ops.base.elementwise import Elementwise

AND = Elementwise(np.bitwise_and, "The bits that are set in both.", Category.LOGIC)
OR = Elementwise(np.bitwise_or, "The bits that are set in either.", Category.LOGIC)
XOR = Elementwise(np.bitwise_xor, "The bits that are set in exactly one.", Category.LOGIC)
NOT = Elementwise(np.invert, "Flips every bit.", Category.LOGIC)
# For an amount that is negative or at least the bit width, NumPy shifts out every bit, as these ops should.
SHIFT_LEFT = Elementwise(np.left_shift, "Shifts bits toward the high end.", Category.LOGIC)
SHIFT_RIGHT = Elementwise(np.right_shift, "Shifts bits toward the low end, keeping the sign.", Category.LOGIC)
