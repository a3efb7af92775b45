"""The table's functions as Fortran has them, and what Fortran has beyond the table.

Some parameters get a kind that the table does not have:

    absent          only C has it
    unused          only mpi_f08 gives it a meaning
    logical         a LOGICAL that C takes by address
    int_address     an address or extent of MPI 1, which is an INTEGER
    int_attribute   likewise, an attribute's value
    int_state       likewise, a key's extra state
    pointer         a TYPE(C_PTR) that is passed by value
"""
from __future__ import annotations

from dataclasses import replace

from table import Function, Parameter, parse_parameters, read_functions

MPI1_KINDS = {"Aint": "int_address", "attribute": "int_attribute", "state": "int_state"}


def own_function(name: str, parameters: str, *options: str) -> Function:
    return Function(name, "fortran", parse_parameters(parameters, {}), name, frozenset(options))


SIZEOF = own_function("Sizeof", "x: buffer, size: out int")
SYNC_REG = own_function("F_sync_reg", "buf: inout buffer", "no_ierror")


def callback_types() -> list[Function]:
    """The abstract interfaces of mpi_f08. The other two interfaces call them in the same way."""
    rows = {
        "Grequest_query_function": "extra_state: state, status: Status, ierror: int",
        "Grequest_free_function": "extra_state: state, ierror: int",
        "Grequest_cancel_function": "extra_state: state, complete: flag, ierror: int",
        "Datarep_extent_function":
            "datatype: Datatype, extent: Aint, extra_state: state, ierror: int",
    }
    for suffix, count in (("", "int"), ("_c", "Count")):
        rows[f"User_function{suffix}"] = (
            f"invec: pointer, inoutvec: pointer, len: {count}, datatype: Datatype")
        rows[f"Datarep_conversion_function{suffix}"] = (
            f"userbuf: pointer, datatype: Datatype, count: {count}, filebuf: pointer, "
            "position: Offset, extra_state: state, ierror: int")
    for owner in ("Comm", "File", "Session", "Win"):
        rows[f"{owner}_errhandler_function"] = f"{owner.lower()}: {owner}, error_code: int"
    for owner, kind in (("Comm", "Comm"), ("Type", "Datatype"), ("Win", "Win")):
        key = f"{owner.lower()}_keyval: int"
        rows[f"{owner}_copy_attr_function"] = (
            f"old{owner.lower()}: {kind}, {key}, extra_state: state, attribute_val_in: attribute, "
            "attribute_val_out: attribute, flag: flag, ierror: int")
        rows[f"{owner}_delete_attr_function"] = (
            f"{kind.lower()}: {kind}, {key}, attribute_val: attribute, extra_state: state, "
            "ierror: int")
    return [own_function(name, row, "no_ierror") for name, row in rows.items()]


# For each name: its function in library/predefined.h, and its type if mpi_f08 has it.
PREDEFINED_CALLBACKS: dict[str, tuple[str, str | None]] = {
    "MPI_DUP_FN": ("copy_int_attribute", None),
    "MPI_NULL_COPY_FN": ("copy_no_attribute", None),
    "MPI_NULL_DELETE_FN": ("delete_nothing", None),
    "MPI_CONVERSION_FN_NULL": ("convert_nothing", "Datarep_conversion_function"),
    "MPI_CONVERSION_FN_NULL_C": ("convert_nothing", "Datarep_conversion_function_c"),
} | {
    f"MPI_{owner.upper()}_{name}": (function, f"{owner}_{action}_attr_function")
    for owner in ("Comm", "Type", "Win")
    for name, function, action in (("DUP_FN", "copy_attribute", "copy"),
                                   ("NULL_COPY_FN", "copy_no_attribute", "copy"),
                                   ("NULL_DELETE_FN", "delete_nothing", "delete"))
}


def is_mpi1(function: Function) -> bool:
    """mpi_f08 does not have these."""
    return "removed" in function.options or function.name.startswith(("Attr_", "Keyval_"))


def has_buffer(function: Function) -> bool:
    return any(parameter.kind == "buffer" for parameter in function.parameters)


def has_ierror(function: Function) -> bool:
    return function.result is None and "no_ierror" not in function.options


def makes_request(function: Function) -> bool:
    return any(each.kind == "Request" and each.direction == "out" for each in function.parameters)


def keeps_buffers(function: Function) -> bool:
    """Whether MPI may use the memory of the buffers after the call has returned."""
    return (makes_request(function) or function.folder == "rma" or "attach" in function.name
            or function.name.endswith(("_begin", "_begin_c", "_end", "Get_address", "Address"))
            or function is SYNC_REG)


def returns_memory(function: Function) -> bool:
    """The mpi module has a second form of these, for a TYPE(C_PTR)."""
    return function.parameter("baseptr") is not None


def f08_name(function: Function) -> str:
    """The standard's name for the specific procedure, which a profiler may replace."""
    return function.c_name + ("_f08ts" if has_buffer(function) else "_f08")


def with_integer_handles(function: Function) -> Function:
    """The form for mpif.h and the mpi module."""
    if function.parameter("buffer_addr") is None:
        return function
    return replace(function, parameters=tuple(
        replace(each, kind="unused") if each.name == "buffer_addr" else each
        for each in function.parameters))


def fortran_kind(parameter: Parameter, function: Function) -> str:
    if parameter.name in ("argc", "argv") and function.folder == "environment":
        return "absent"
    if parameter.name in ("logical_true", "logical_false"):
        return "logical"
    return MPI1_KINDS.get(parameter.kind, parameter.kind) if is_mpi1(function) else parameter.kind


def is_in_fortran(function: Function) -> bool:
    return not (function.folder == "tools" or function.options & {"c_only", "internal"}
                or any(parameter.kind.endswith("_x") for parameter in function.parameters))


def read_procedures() -> list[Function]:
    procedures = []
    for function in filter(is_in_fortran, read_functions()):
        if "variadic" in function.options:
            function = replace(function, result=None, options=function.options | {"no_ierror"})
        procedures.append(replace(function, parameters=tuple(
            replace(each, kind=fortran_kind(each, function)) for each in function.parameters)))
    return procedures
