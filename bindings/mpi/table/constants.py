"""Reads the constants of another library's ABI, from mpich_abi.txt or openmpi_abi.txt."""
from __future__ import annotations

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Constant:
    value: int
    variable: str | None = None  # whose address the constant is in C


def read_constants(abi: str) -> dict[str, Constant]:
    constants = {}
    for row in Path(__file__).with_name(f"{abi}_abi.txt").read_text().splitlines():
        if row and not row.startswith("#"):
            name, digits, *variable = row.split()
            value = int(digits, 0)
            # Some of MPICH's handles are negative ints.
            constants[name] = Constant(value - (value >= 1 << 31) * (1 << 32), *variable)
    return constants
