"""Generates the C code that converts another ABI's constants to the standard ABI's, and back."""
from __future__ import annotations

import re
from pathlib import Path

from constants import Constant
from table import HANDLES

# For each kind of int whose values may differ, the names of its constants after MPI_.
CHOICES = {
    "bind": "T_BIND_.*",
    "combiner": "COMBINER_.*",
    "comparison": "IDENT|CONGRUENT|SIMILAR|UNEQUAL",
    "darg": "DISTRIBUTE_DFLT_DARG",
    "distribution": "DISTRIBUTE_(NONE|BLOCK|CYCLIC)",
    "error_class": "(T_)?ERR_(?!LASTCODE).*",
    "flavor": "WIN_FLAVOR_.*",
    "keyval": "KEYVAL_INVALID|TAG_UB|IO|HOST|WTIME_IS_GLOBAL|APPNUM|LASTUSEDCODE|UNIVERSE_SIZE"
              "|WIN_(BASE|DISP_UNIT|SIZE|CREATE_FLAVOR|MODEL)",
    "lock_type": "LOCK_.*",
    "model": "WIN_(UNIFIED|SEPARATE)",
    "order": "ORDER_.*",
    "pvar_class": "T_PVAR_CLASS_.*",
    "rank": "ANY_SOURCE|PROC_NULL|ROOT",
    "scope": "T_SCOPE_.*",
    "split_type": "COMM_TYPE_.*",
    "T_cb_safety": "T_CB_.*",
    "T_source_order": "T_SOURCE_.*",
    "tag": "ANY_TAG",
    "thread_level": "THREAD_.*",
    "topology": "CART|GRAPH|DIST_GRAPH",
    "typeclass": "TYPECLASS_.*",
    "verbosity": "T_VERBOSITY_.*",
    "whence": "SEEK_.*",
}
BIT_SETS = {"amode": "MODE_(?!NO).*", "assertion": "MODE_NO.*"}

# Error classes that an ABI may lack, and the one that its library gives instead.
NEAREST_CLASSES = {
    "MPI_ERR_ABI": "MPI_ERR_OTHER",
    "MPI_ERR_ERRHANDLER": "MPI_ERR_ARG",
    "MPI_T_ERR_NOT_ACCESSIBLE": "MPI_T_ERR_INVALID",
    "MPI_T_ERR_NOT_SUPPORTED": "MPI_T_ERR_INVALID",
}

# Handles that the standard ABI lacks: their kind, and what stands in for them.
STAND_INS = {
    "MPI_LB": ("Datatype", "MPIX_LB"),
    "MPI_UB": ("Datatype", "MPIX_UB"),
    "MPIX_C_FLOAT16": ("Datatype", "MPI_REAL2"),
    "MPIX_C_SHORT_FLOAT_COMPLEX": ("Datatype", "MPI_COMPLEX4"),
    "MPIX_CXX_SHORT_FLOAT_COMPLEX": ("Datatype", "MPI_COMPLEX4"),
    "OMPI_C_COMPLEX": ("Datatype", "MPI_C_FLOAT_COMPLEX"),
    "OMPI_LONG_DOUBLE_COMPLEX": ("Datatype", "MPI_C_LONG_DOUBLE_COMPLEX"),
    "MPIR_ERRORS_THROW_EXCEPTIONS": ("Errhandler", "MPIX_ERRORS_THROW_EXCEPTIONS"),
}

HEADERS = "".join((Path(__file__).parents[1] / "include/ringrun" / name).read_text()
                  for name in ("mpi_constants.h", "mpi_tools.h"))
OUR_NUMBERS = {name: int(value) for name, value in re.findall(r"(MPI_\w+) = (-?\d+)", HEADERS)}
# Open MPI has no X in the names of ULFM's error classes. MPICH has our numbers.
OUR_NUMBERS |= {"MPI_ERR_PROC_FAILED": 101, "MPI_ERR_PROC_FAILED_PENDING": 102,
                "MPI_ERR_REVOKED": 103}
OUR_HANDLES = {name: kind for name, kind in re.findall(r"#define (\w+) \(\(MPI_(\w+)\)", HEADERS)
               if kind in HANDLES}


def macro_of(name: str) -> str:
    return "THEIR_" + name.split("_", 1)[1]


def shared_values(pattern: str, theirs: dict[str, Constant]) -> dict[int, int]:
    """From their value to ours."""
    return {theirs[name].value: value for name, value in OUR_NUMBERS.items()
            if name in theirs and re.fullmatch(pattern, name.removeprefix("MPI_"))}


def as_permutation(mapping: dict[int, int]) -> dict[int, int]:
    """Moves a number that is a constant only in our ABI to one that is only in theirs.

    So a wrong argument stays wrong, and every int survives the way there and back.
    """
    sources, targets = set(mapping), set(mapping.values())
    return mapping | dict(zip(sorted(targets - sources), sorted(sources - targets)))


def switch(name: str, mapping: dict[int, int]) -> str:
    cases = "".join(f"    case {source}: return {target};\n"
                    for source, target in sorted(mapping.items()) if source != target)
    return (f"static inline int {name}(int value) {{\n"
            f"  switch (value) {{\n{cases}    default: return value;\n  }}\n}}\n")


def choice_conversions(kind: str, theirs: dict[str, Constant]) -> str:
    mapping = shared_values(CHOICES[kind], theirs)
    if kind == "darg":
        mapping[OUR_NUMBERS["MPI_DISTRIBUTE_DFLT_DARG"]] = -0x7fffffff  # see other_abis.h
    mapping = as_permutation(mapping)
    inverse = {ours: their for their, ours in mapping.items()}
    if kind == "error_class":
        inverse |= {OUR_NUMBERS[name]: theirs[nearest].value
                    for name, nearest in NEAREST_CLASSES.items() if name not in theirs}
    return switch(f"our_{kind}", mapping) + switch(f"their_{kind}", inverse)


def bit_conversion(name: str, mapping: dict[int, int]) -> str:
    """An unknown bit becomes one that no ABI knows."""
    bits = "".join(f"(bits & {source} ? {target} : 0) | " for source, target in mapping.items())
    return (f"static inline int {name}(int bits) {{\n"
            f"  return {bits}(bits & ~{sum(mapping)} ? 1 << 30 : 0);\n}}\n")


def constants_header(theirs: dict[str, Constant]) -> str:
    text = ""
    for name, constant in theirs.items():
        if constant.variable:
            text += f"extern EXPORTED char {constant.variable}[];\n"
        text += f"#define {macro_of(name)} ({constant.variable or constant.value})\n"
    text += "".join(choice_conversions(kind, theirs) for kind in CHOICES)
    for kind, pattern in BIT_SETS.items():
        mapping = shared_values(pattern, theirs)
        text += bit_conversion(f"our_{kind}", mapping)
        text += bit_conversion(f"their_{kind}", {ours: their for their, ours in mapping.items()})
    return text


def predefined_handles(theirs: dict[str, Constant]) -> str:
    """The standard's come first, and so win over a stand-in on the way back."""
    handles = {name: (kind, name) for name, kind in OUR_HANDLES.items()} | STAND_INS
    rows = [f"    {{KEY_OF({kind}, {macro_of(name)}), {ours}, k{kind}, {theirs[name].value}}},\n"
            for name, (kind, ours) in handles.items() if name in theirs]
    variables = [f"char {each.variable}[8];\n" for each in theirs.values() if each.variable]
    return (f"{''.join(variables)}\nconst Predefined kPredefined[] = {{\n{''.join(rows)}}};\n"
            f"const size_t kPredefinedCount = {len(rows)};\n\n")
