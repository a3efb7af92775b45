"""Fortran's named constants, read from the C headers."""
from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

from table import HANDLES

# Fortran counts from 1, and its strings end in no null character.
FIELDS_OF_A_STATUS = {"MPI_F_STATUS_SIZE": ("MPI_STATUS_SIZE", 0), "MPI_F_TAG": ("MPI_TAG", 1),
                      "MPI_F_SOURCE": ("MPI_SOURCE", 1), "MPI_F_ERROR": ("MPI_ERROR", 1)}
KINDS = {"MPI_INTEGER_KIND": 4, "MPI_ADDRESS_KIND": 8, "MPI_COUNT_KIND": 8, "MPI_OFFSET_KIND": 8}
# MPI 3 removed these. No datatype has them, and programs that decode datatypes still name them.
REMOVED_COMBINERS = {f"MPI_COMBINER_{name}_INTEGER": -at
                     for at, name in enumerate(("HVECTOR", "HINDEXED", "STRUCT"), start=1)}


@dataclass(frozen=True)
class NamedConstant:
    name: str
    value: int
    kind: str = "int"  # or Offset, or a kind of handle

    @property
    def is_handle(self) -> bool:
        return self.kind in HANDLES


def for_fortran(constant: NamedConstant) -> NamedConstant:
    if constant.name in FIELDS_OF_A_STATUS:
        name, added = FIELDS_OF_A_STATUS[constant.name]
        return NamedConstant(name, constant.value + added)
    if constant.name.startswith("MPI_MAX_"):
        return replace(constant, value=constant.value - 1)
    return constant


def read_named_constants(mpi_folder: Path) -> list[NamedConstant]:
    text = "".join((mpi_folder / name).read_text()
                   for name in ("include/mpi.h", "include/ringrun/mpi_constants.h", "layers.h"))
    text = re.sub(r"MPIX_([LU]B)\b", r"MPI_\1", text)
    own = KINDS | REMOVED_COMBINERS
    found = {name: NamedConstant(name, value) for name, value in own.items()}
    for name, value in re.findall(r"\b(MPIX?_\w+) (?:= )?(-?\d+)\b", text):
        found[name] = NamedConstant(name, int(value))
    for name, kind, value in re.findall(r"#define (\w+) \(\(MPI_(\w+)\)\(?(-?\w+)", text):
        found[name] = NamedConstant(name, int(value, 0), kind)
    for name, other in re.findall(r"#define (MPI_\w+) (MPI_\w+)", text):
        found[name] = replace(found[other], name=name)
    return list(map(for_fortran, found.values()))
