"""RMS normalisation with a compiled kernel."""

import ctypes
from array import array
from pathlib import Path

_KERNEL = ctypes.CDLL(str(next(Path(__file__).parent.glob("kernel*.so"))))


def rms_norm(values: "array[float]", out: "array[float]", width: int) -> None:
    """Normalises each row of `width` 32-bit floats into `out`."""
    if len(values) % width or len(out) != len(values) or values.typecode + out.typecode != "ff":
        raise ValueError("give two float arrays of the same whole number of rows")
    source, target = (ctypes.c_void_p(each.buffer_info()[0]) for each in (values, out))
    _KERNEL.rms_norm(source, target, len(values) // width, width)
