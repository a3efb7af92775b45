"""usage: python3 -m generator MPI_FOLDER GENERATED_FOLDER

The folder of the table must be on PYTHONPATH.
"""
from __future__ import annotations

import sys
from pathlib import Path

from table import write_generated

from . import modules, mpich
from .exports import c_source, definitions, standard_names
from .named_constants import read_named_constants
from .procedures import read_procedures

NOTICE = "Generated from ringrun's table of MPI functions."


def main(mpi_folder: Path, generated_folder: Path) -> None:
    procedures = read_procedures()
    constants = read_named_constants(mpi_folder)
    files = {
        "mpif.h": modules.include_file(procedures, constants),
        "ringrun_mpi_shared.f90": modules.shared_module(constants),
        "mpi.f90": modules.mpi_module(procedures, constants),
        "mpi_f08.f90": modules.f08_module(procedures, constants),
        "standard_procedures.c": c_source(definitions(procedures, standard_names)),
        "mpich_procedures.c": mpich.source(procedures, constants),
        "mpich_interface.h": mpich.c_interface(mpi_folder),
    }
    for name, text in files.items():
        is_fortran = name == "mpif.h" or name.endswith(".f90")
        write_generated(generated_folder / name, f"{'!' if is_fortran else '//'} {NOTICE}\n{text}")


main(*map(Path, sys.argv[1:]))
