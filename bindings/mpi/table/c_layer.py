"""Generates the layer that gives libmpi_abi the C ABI of another library.

usage: c_layer.py mpich|openmpi GENERATED_FOLDER

Each function converts its arguments to "ours", calls libmpi_abi, and converts the results to
"theirs". bindings/mpi_layers has the helpers, and the functions in BY_HAND.
"""
from __future__ import annotations

import re
import sys
from dataclasses import dataclass
from pathlib import Path

from c_interface import NOTICE
from constants import read_constants
from layer_constants import BIT_SETS, CHOICES, constants_header, predefined_handles
from table import HANDLES, Function, Parameter, read_functions, write_generated

# by_hand_NAME implements these. It may call converted_NAME, which is what would be generated.
BY_HAND = re.compile(
    r"Op_create(_[cx])?|\w+_create_(errhandler|keyval)(_x)?|Grequest_start|Register_datarep(_c)?"
    r"|(Comm|Win)_get_attr(_x)?|Error_(class|string)|Type_get_contents(_c)?"
    r"|Comm_spawn(_multiple)?|Comm_split_type|T_pvar_handle_alloc|Abi_get_version"
    r"|Status_(c|f|f08)2(c|f|f08)")

# The helpers are inlined in these. To do so in all would take too long to compile.
FREQUENT = re.compile(r"I?s?([Ss]end|[Rr]ecv)(recv)?|Iprobe|(Wait|Test)(all|any)?|Start|Get_count"
                      r"|I?([Aa]llreduce|[Bb]cast|[Bb]arrier)|Comm_(rank|size)"
                      r"|Put|Get|Accumulate|Fetch_and_op|Compare_and_swap|Win_flush")

NUMBERS = {*CHOICES, *BIT_SETS, "error"}
PARTNERS = ("peers", "indegree", "outdegree")


@dataclass(frozen=True)
class Conversion:
    argument: str
    before: str = ""
    after: str = ""


def their_types(code: str) -> str:
    code = code.replace("MPI_F08_status", "MPI_Status")
    return re.sub(rf"\bMPI_({'|'.join(HANDLES)}|Status)\b", r"Their\1", code)


def their_declaration(parameter: Parameter, wide: bool) -> str:
    if parameter.is_callback:
        return f"AnyFunction* {parameter.name}"
    return their_types(parameter.declaration(wide))


def prototype(name: str, function: Function) -> str:
    result = their_types(function.c_result)
    declared = [their_declaration(each, function.wide) for each in function.parameters]
    listed = ", ".join(declared + ["..."] * ("variadic" in function.options))
    return f"{result} {name}({listed or 'void'})"


def length_of(array: Parameter, function: Function) -> str:
    if array.length in PARTNERS and function.form:
        length = f"ringrun_MPIX_Count_partners(our_Comm(comm), MPIX_{array.length.upper()})"
        in_place = "our_buffer(sendbuf) == MPI_IN_PLACE ? 0 : " if array.name == "sendtypes" else ""
        return in_place + length
    length_parameter = function.parameter(array.length)
    if length_parameter is None:
        raise ValueError(f"{function.c_name} needs code by hand for the length of {array.name}")
    name = length_parameter.name
    return name if length_parameter.direction == "in" else f"{name} ? *{name} : 0"


def convert_array(array: Parameter, function: Function) -> Conversion:
    name, kind, length = array.name, array.kind, length_of(array, function)
    if array.direction == "out" and kind in NUMBERS:
        return Conversion(name, after=f"for (int i = 0; code == MPI_SUCCESS && i < {length}; ++i) "
                                      f"{name}[i] = their_{kind}({name}[i]);")
    fill = f"blank_{kind}_array" if array.direction == "out" else f"our_{kind}_array"
    return Conversion(
        f"{name}_copy.items",
        f"SCRATCH {name}_copy;\n"
        f'  if (!{fill}(&{name}_copy, {name}, {length})) return fail_memory("{function.c_name}");',
        "" if array.direction == "in" else f"store_{kind}_array({name}, &{name}_copy);")


def convert_value(parameter: Parameter) -> Conversion:
    """A null pointer stays one, for libmpi_abi to complain of."""
    name, kind, copy = parameter.name, parameter.kind, f"{parameter.name}_copy"
    if parameter.direction == "in":
        return Conversion(f"our_{kind}({name})")
    store = f"*{name} = their_{kind}({copy});"
    if parameter.direction == "inout":
        before = f"{parameter.value_type(False)} {copy} = {name} ? our_{kind}(*{name}) : 0;"
        # A call changes such an argument only by freeing it.
        null = "MPI_KEYVAL_INVALID" if kind == "keyval" else f"MPI_{kind.upper()}_NULL"
        after = f"if ({name} && {copy} == {null}) {store}"
    else:
        before = f"{parameter.value_type(False)} {copy} = 0;"
        is_set = copy if kind in HANDLES else f"{name} && code == MPI_SUCCESS"
        after = f"if ({is_set}) {store}"
    return Conversion(f"{name} ? &{copy} : NULL", before, after)


def convert_status(parameter: Parameter, function: Function) -> Conversion:
    name, copy = parameter.name, f"{parameter.name}_copy"
    fill = "our_status" if function.name.startswith("Status_get_") else "our_status_details"
    if parameter.direction == "out":
        fill = "blank_status"
    return Conversion(f"{fill}(&{copy}, {name})", f"MPI_Status {copy};",
                      "" if parameter.direction == "in" else f"store_status({name}, &{copy});")


def convert_result_string(parameter: Parameter, function: Function) -> Conversion:
    name, copy = parameter.name, f"{parameter.name}_copy"
    store = f"store_text({name}, THEIR{str(parameter.length).removeprefix('MPI')}, {copy});"
    length = "*resultlen = " if function.parameter("resultlen") else ""
    return Conversion(f"{name} ? {copy} : NULL", f"char {copy}[{parameter.length}];",
                      f"if (code == MPI_SUCCESS) {length}{store}")


def convert(parameter: Parameter, function: Function) -> Conversion:
    name, kind = parameter.name, parameter.kind
    if kind in HANDLES or kind in NUMBERS or kind == "Status":
        if parameter.is_array:
            return convert_array(parameter, function)
        return convert_status(parameter, function) if kind == "Status" else convert_value(parameter)
    if kind == "string" and str(parameter.length).startswith("MPI_MAX_"):
        return convert_result_string(parameter, function)
    if name == "location":  # of MPI_Get_address, to which every address is just a number
        return Conversion(name)
    if kind in ("buffer", "weights") or (kind == "T_pvar_handle" and parameter.direction == "in"):
        return Conversion(f"our_{kind}({name})")
    if name == "buffer_addr":
        return Conversion(name, after=f"if (code == MPI_SUCCESS) store_detached({name});")
    if (function.name, name) == ("File_set_view", "disp"):
        return Conversion(f"our_displacement({name})")
    if parameter.is_callback:  # of the tool interface, which has no event to call it for
        return Conversion(f"({parameter.c_type(False)}){name}")
    return Conversion(name)


def converting_body(function: Function) -> str:
    if match := re.fullmatch(r"(\w+)_(toint|fromint)", function.implementation):
        kind = "Datatype" if match[1] == "Type" else match[1]
        helper = f"integer_of_{kind}" if match[2] == "toint" else f"{kind}_of_integer"
        return f"  return {helper}({function.parameters[0].name});\n"
    conversions = [convert(parameter, function) for parameter in function.parameters]
    call = f"ringrun_{function.c_name}({', '.join(each.argument for each in conversions)})"
    if function.result:
        return f"  return {call};\n"
    lines = [*(each.before for each in conversions), f"const int code = {call};",
             *(each.after for each in conversions), "return their_error(code);"]
    return "".join(f"  {line}\n" for line in lines if line)


def by_hand_name(function: Function) -> str | None:
    names = [function.name] if function.wide else [function.name, function.implementation]
    return next((f"by_hand_{name}" for name in names if BY_HAND.fullmatch(name)), None)


def has_converted_form(function: Function) -> bool:
    return by_hand_name(function) == f"by_hand_{function.name}" and not any(
        each.is_callback or each.length in ("*", "MPI_F_STATUS_SIZE") or each.kind == "F08_status"
        for each in function.parameters)


def declarations(function: Function) -> str:
    text = f"extern __typeof__(P{function.c_name}) ringrun_{function.c_name};\n"
    if BY_HAND.fullmatch(function.name):
        text += prototype(f"by_hand_{function.name}", function) + ";\n"
    if has_converted_form(function):
        text += prototype(f"converted_{function.name}", function) + ";\n"
    return text


def exported_names(function: Function, abi: str) -> list[str]:
    names = [function.c_name]
    if abi == "openmpi" and function.form == "persistent" and not function.wide:
        names.append(f"MPIX_{function.name}")  # release 4
    if abi == "mpich" and function.name.startswith("Remove_error_"):
        names.append(function.name.replace("Remove", "MPIX_Delete"))  # release 4.0
    return names


def definitions(function: Function, abi: str) -> str:
    text = ""
    if has_converted_form(function):
        text += (f"{prototype(f'converted_{function.name}', function)} {{\n"
                 f"{converting_body(function)}}}\n")
    if by_hand := by_hand_name(function):
        body = f"  return {by_hand}({', '.join(each.name for each in function.parameters)});\n"
    else:
        body = converting_body(function)
    if FREQUENT.fullmatch(function.name):
        text += "__attribute__((flatten))\n"
    text += f"static {prototype(f'layer_{function.name}', function)} {{\n{body}}}\n"
    return text + "".join(f"EXPORT_WITH_TWIN({name}, layer_{function.name});\n"
                          for name in exported_names(function, abi)) + "\n"


def main(abi: str, folder: Path) -> None:
    functions = read_functions()
    theirs = read_constants(abi)
    start = f"{NOTICE}#pragma once\n\n"
    write_generated(folder / "their_constants.h", start + constants_header(theirs))
    write_generated(folder / "their_functions.h", start + "".join(map(declarations, functions)))
    write_generated(
        folder / "functions.c",
        f'{NOTICE}#include "bindings/mpi_layers/layer.h"\n\n{predefined_handles(theirs)}'
        + "".join(definitions(function, abi) for function in functions))


if __name__ == "__main__":
    main(sys.argv[1], Path(sys.argv[2]))
