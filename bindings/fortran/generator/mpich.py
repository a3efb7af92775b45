"""What programs that gfortran built for MPICH 3.1 to 5 expect of its Fortran library."""
from __future__ import annotations

import re
from pathlib import Path

from c_interface import prototypes
from constants import read_constants
from table import HANDLES, Function, read_functions

from .exports import Definition, c_source, definitions
from .named_constants import NamedConstant
from .procedures import PREDEFINED_CALLBACKS, f08_name
from .wrappers import converter

# Behind MPI_SIZEOF: the mpi module's procedures by the size of their type, and mpi_f08's.
SIZEOF_BY_BYTES = {1: "ch ch1 i1", 2: "i2", 4: "i i4 l l4 r r4", 8: "i8 d r8 cx cx8", 16: "cx16"}
SIZEOF_IN_F08 = ("character logical xint8 xint16 xint32 xint64 xreal32 xreal64 xreal128 "
                 "xcomplex32 xcomplex64 xcomplex128")

POINTERS = {"MPI_BOTTOM": "void*", "MPI_IN_PLACE": "void*", "MPI_BUFFER_AUTOMATIC": "void*",
            "MPI_STATUS_IGNORE": "MPI_Status*", "MPI_ARGV_NULL": "char**",
            "MPI_ARGVS_NULL": "char***", "MPI_ERRCODES_IGNORE": "int*", "MPI_FILE_NULL": "MPI_File"}

C_TYPES = """\
#include <stdint.h>

typedef intptr_t MPI_Aint;
typedef int64_t MPI_Count, MPI_Offset;
typedef int MPI_Fint;
typedef struct MPICH_File* MPI_File;
typedef struct { int fields[MPI_F_STATUS_SIZE]; } MPI_Status, MPI_F08_status;

extern EXPORTED int *const MPI_UNWEIGHTED, *const MPI_WEIGHTS_EMPTY;
extern EXPORTED MPI_Fint *MPI_F_STATUS_IGNORE, *MPI_F_STATUSES_IGNORE;
extern EXPORTED MPI_F08_status *MPI_F08_STATUS_IGNORE, *MPI_F08_STATUSES_IGNORE;

#define RINGRUN_MPI_API EXPORTED
"""


def c_interface(mpi_folder: Path) -> str:
    """A header for the functions that the layer for MPICH's C ABI exports."""
    integers = [kind for kind in HANDLES if kind != "File"]
    text = "#pragma once\n\n" + "".join(
        f"#define {name} (({POINTERS.get(name, 'int')}){constant.value})\n"
        for name, constant in read_constants("mpich").items())
    text += C_TYPES + "".join(f"typedef int MPI_{kind};\n" for kind in integers)
    text += '#include "bindings/mpi/include/ringrun/mpi_callbacks.h"\n'
    text += "".join(re.findall(r"enum {.*?};\n", (mpi_folder / "layers.h").read_text(), re.S))
    text += prototypes([each for each in read_functions() if each.folder != "tools"])
    return text + "".join(f"#define {converter(kind, direction)}(handle) (handle)\n"
                          for kind in integers for direction in ("c2f", "f2c"))


def in_module(module: str, name: str) -> str:
    return f"__{module}_MOD_{name}"


def f08_names(function: Function) -> list[str]:
    name = f08_name(function).lower()
    names = [f"{name}_"]
    if function.wide:  # release 4.0
        names.append(f"{name.replace('_c_f08', '_f08')}_large_")
    prefix, _ = name.split("_", 1)
    names += [f"p{prefix}r{each.removeprefix(prefix)}" for each in names]
    if function.name in ("Status_f2f08", "Status_f082f"):
        names += [in_module("mpi_f08_types", p + function.c_name.lower()) for p in ("", "p")]
    return names


def module_procedures() -> list[Definition]:
    def comparison(function: str, word: str) -> Definition:
        kinds = [kind.lower() for kind in HANDLES]
        forms = (word, f"f08_{word}_f", f"f_{word}_f08")
        return Definition(function, [
            *(in_module("mpi_constants", kind + word) for kind in kinds),
            *(in_module("mpi_f08_types", f"mpi_{kind}_{form}") for kind in kinds
              for form in forms)])

    return [
        comparison("handles_are_equal", "eq"), comparison("handles_differ", "neq"),
        Definition("store_element_size", [in_module("mpi_f08_types", f"mpi_sizeof_{name}")
                                          for name in SIZEOF_IN_F08.split()]),
        *(Definition(f"store_size_{size}", [in_module("mpi_sizeofs", f"mpi_sizeof_{name}{array}")
                                            for name in names.split() for array in ("", "v")])
          for size, names in SIZEOF_BY_BYTES.items()),
        *(Definition(function, [in_module("mpi_f08_callbacks", name.lower())])
          for name, (function, kind) in PREDEFINED_CALLBACKS.items() if kind)]


def hash_of_type(name: str) -> int:
    """As gfortran computes it. SELECT TYPE compares these."""
    value = 0
    for character in name:
        value = (value * 65599 + ord(character)) % 2**32
    return value % 100_000_000


def type_table(module: str, kind: str) -> str:
    name = f"{module}_Mpi_{kind.lower()}"
    c_type, copy = ("MPI_Status", "copy_status") if kind == "Status" else (
        "MPI_Fint", "copy_handle")
    initial_value = in_module(module, f"__def_init_{name}")
    return (f"EXPORTED {c_type} {initial_value};\n"
            f"EXPORT({copy}, {in_module(module, f'__copy_{name}')});\n"
            f"EXPORTED TypeTable {in_module(module, f'__vtab_{name}')} = {{{hash_of_type(name)}, "
            f"sizeof({c_type}), NULL, &{initial_value}, (Procedure*){copy}}};\n")


def source(procedures: list[Function], constants: list[NamedConstant]) -> str:
    # By our value, since MPICH's table has only one of a handle's names.
    table = read_constants("mpich")
    handles = [each for each in constants if each.is_handle]
    theirs = {each.value: table[each.name].value for each in handles if each.name in table}
    return "".join((
        c_source(definitions(procedures, f08_names) + module_procedures(), "mpich_modules"),
        *(f"EXPORTED const MPI_Fint {in_module('mpi_f08_compile_constants', each.name.lower())} = "
          f"{theirs[each.value]};\n" for each in handles if each.value in theirs),
        *(type_table(module, kind) for module in ("mpi_constants", "mpi_f08_types")
          for kind in (*HANDLES, "Status"))))
