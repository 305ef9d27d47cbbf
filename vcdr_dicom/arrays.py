"""Names for the kinds of array that cross module borders."""

from typing import Any, TypeAlias

from numpy.typing import NDArray

Pixels: TypeAlias = NDArray[Any]
"""Rows x columns (x RGB), 8 bits unless stated."""

Floats: TypeAlias = NDArray[Any]

Points: TypeAlias = NDArray[Any]
"""N x 2 floats: x, then y."""
