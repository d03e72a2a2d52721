import unittest
from array import array

from fastnorm import rms_norm


def normalised(values: list[float], width: int) -> list[float]:
    out = array("f", values)
    rms_norm(array("f", values), out, width)
    return [round(value, 4) for value in out]


class RmsNorm(unittest.TestCase):
    def test_rows_are_scaled_separately(self) -> None:
        self.assertEqual(normalised([2, -2, 1, 7], 2), [1, -1, 0.2, 1.4])

    def test_zeros_stay_zero(self) -> None:
        self.assertEqual(normalised([0, 0], 2), [0, 0])

    def test_a_partial_row_is_refused(self) -> None:
        self.assertRaises(ValueError, normalised, [1, 2, 3], 2)
