"""Interface bodies for the mpi and mpi_f08 modules."""
from __future__ import annotations

from table import HANDLES, Function, Parameter

from .procedures import has_ierror, keeps_buffers

NUMBERS = {"int": "integer", "double": "real(kind=8)",
           "MPI_Aint": "integer(kind=MPI_ADDRESS_KIND)",
           "MPI_Count": "integer(kind=MPI_COUNT_KIND)",
           "MPI_Offset": "integer(kind=MPI_OFFSET_KIND)"}

TYPES = {
    "F08_status": "type(MPI_Status)",
    "pointer": "type(c_ptr), value",
    **dict.fromkeys(("buffer", "unused"), "type(*)"),
    **dict.fromkeys(("flag", "logical"), "logical"),
    **dict.fromkeys(("int_address", "int_attribute", "int_state"), "integer"),
    **dict.fromkeys(("attribute", "state"), NUMBERS["MPI_Aint"]),
    **dict.fromkeys(("string", "argv", "argvs", "commands"), "character(len=*)"),
}

SHAPES = {"argv": "(*)", "argvs": "(count, *)", "ranges": "(3, *)"}


def type_of(parameter: Parameter, function: Function, f08: bool, c_pointers: bool = True) -> str:
    if parameter.kind in (*HANDLES, "Status"):
        return f"type(MPI_{parameter.kind})" if f08 else "integer"
    if parameter.is_callback:
        return f"procedure(MPI_{parameter.kind})" if f08 else "external"
    if parameter.kind == "memory":
        return "type(c_ptr)" if c_pointers else NUMBERS["MPI_Aint"]
    return TYPES.get(parameter.kind) or NUMBERS[parameter.value_type(function.wide)]


def shape_of(parameter: Parameter, f08: bool) -> str:
    if parameter.kind in ("buffer", "unused"):
        return "(..)" if f08 else "(*)"
    if parameter.kind == "Status" and not f08:
        return "(MPI_STATUS_SIZE, *)" if parameter.is_array else "(MPI_STATUS_SIZE)"
    return SHAPES.get(parameter.kind, "(*)" if parameter.is_array else "")


def outlives_the_call(parameter: Parameter, function: Function) -> bool:
    if parameter.kind == "buffer":
        return keeps_buffers(function)
    if function.form in ("nonblocking", "persistent"):
        return parameter.is_array
    return function.name == "Grequest_start" and parameter.kind == "state"


def attributes_of(parameter: Parameter, function: Function, has_intents: bool) -> list[str]:
    attributes = []
    if outlives_the_call(parameter, function):
        # Without TARGET, gfortran takes it that a procedure does not keep an argument's address.
        attributes += ["asynchronous"] * has_intents + ["target"]
    # A caller may pass a sentinel for these, such as MPI_IN_PLACE, which nothing writes to.
    may_be_sentinel = parameter.kind in ("buffer", "weights") or (
        parameter.direction == "out" and parameter.kind == "Status"
    ) or parameter.name == "array_of_errcodes"
    has_no_intent = (
        parameter.is_callback or (may_be_sentinel and parameter.direction != "in")
        or (parameter.kind == "state" and outlives_the_call(parameter, function)))
    if has_intents and not has_no_intent:
        attributes.append(f"intent({parameter.direction})")
    return attributes


def interface_body(function: Function, name: str, f08: bool, c_pointers: bool = True,
                   is_callback: bool = False) -> str:
    parameters = [each for each in function.parameters if each.kind != "absent"]
    lines = ["import"]
    for each in parameters:
        if each.kind in ("buffer", "unused") and not f08:
            lines.append(f"!GCC$ ATTRIBUTES NO_ARG_CHECK :: {each.name}")
        words = [type_of(each, function, f08, c_pointers),
                 *attributes_of(each, function, has_intents=f08 and not is_callback)]
        lines.append(f"{', '.join(words)} :: {each.name}{shape_of(each, f08)}")
    names = [each.name for each in parameters]
    if has_ierror(function):
        names.append("ierror")
        lines.append(f"integer{', optional, intent(out)' * f08} :: ierror")
    if function.result:
        lines.append(f"{type_of(function.result, function, f08)} :: {name}")
    unit = "function" if function.result else "subroutine"
    # A line has at most 132 characters.
    arguments = ", &\n        ".join(", ".join(names[at:at + 4]) for at in range(0, len(names), 4))
    body = "".join(f"      {line}\n" for line in lines)
    return f"    {unit} {name}( &\n        {arguments})\n{body}    end {unit}\n"


def interface_block(bodies: list[str], generic_name: str = "") -> str:
    return f"  interface {generic_name}\n{''.join(bodies)}  end interface\n"
