"""Generates the C prototypes, and for each folder its entry points and what they call.

usage: c_interface.py INCLUDE_FOLDER GENERATED_FOLDER
"""
from __future__ import annotations

import sys
from pathlib import Path

from table import WIDENED, Function, Parameter, read_functions, write_generated
from tracing import tracing

NOTICE = "/* Generated from ringrun's table of MPI functions. */\n"
HANDLER_OWNERS = ("Comm", "Win", "File", "Session")


def prototypes(functions: list[Function]) -> str:
    return "".join(
        f"RINGRUN_MPI_API {function.c_result} {prefix}{function.c_name}({function.c_parameters});\n"
        for function in functions for prefix in ("", "P"))


def passing(parameter: Parameter, function: Function) -> tuple[str, str]:
    """The type that the implementation takes, and the checked argument of that type."""
    name, kind, direction = parameter.name, parameter.kind, parameter.direction
    quoted = f'"the argument {name}"'
    checked = f"mpi::required({name}, {quoted})"
    if kind == "ranges":
        return "RankRange*", f"required_array({name}, {parameter.length}, {quoted})"
    if parameter.optional or (kind == "Status" and direction == "out"):
        return parameter.c_type(True), name
    if parameter.is_array:
        length = function.parameter(parameter.length)
        is_needed = length is not None and length.direction == "in" and kind != "weights"
        array = f"required_array({name}, {parameter.length}, {quoted})" if is_needed else name
        return "CountArray" if kind in WIDENED else parameter.c_type(True), array
    if kind == "string":
        return parameter.c_type(True), f"&{checked}" if direction == "in" else name
    if kind in ("Status", "F08_status") and direction == "in":
        return f"const {parameter.value_type(True)}&", checked
    if kind in ("memory", "attribute") and direction == "out":
        return "void*&", f"required(static_cast<void**>({name}), {quoted})"
    if direction == "in" or kind == "buffer":
        return parameter.c_type(True), name
    if kind in WIDENED and parameter.value_type(function.wide) == "int":
        checked = f"WideResult::{direction}({checked})"
    return f"{parameter.value_type(True)}&", checked


def own_parameters(function: Function) -> tuple[Parameter, ...]:
    added = {"nonblocking": 1, "persistent": 2}.get(function.form or "", 0)
    return function.parameters[:len(function.parameters) - added]


def implementation(function: Function) -> str:
    declared = [f"{passing(each, function)[0]} {each.name}" for each in own_parameters(function)]
    if function.form:
        declared.append("const CallForm& form")
    if "tells_width" in function.options:
        declared.append("bool is_large_count")
    result = function.c_result if function.result else "void"
    return f"{result} {function.implementation}({', '.join(declared)});\n"


def error_target(function: Function) -> str:
    if function.folder == "tools":
        return "ErrorTarget::tool_interface()"
    if function.errors:
        return function.errors
    for parameter in function.parameters:
        if parameter.kind in HANDLER_OWNERS and parameter.direction != "out":
            return parameter.name
    return "MPI_COMM_NULL"


def entry_point(function: Function) -> str:
    arguments = [passing(each, function)[1] for each in own_parameters(function)]
    if function.form:
        request = 'required(request, "the argument request")'
        more = {"nonblocking": request, "persistent": f"info, {request}"}.get(function.form, "")
        arguments.append(f"CallForm::{function.form}({more})")
    if "tells_width" in function.options:
        arguments.append(str(function.wide).lower())
    body = f"api::{function.implementation}({', '.join(arguments)})"
    name = function.c_name
    if not function.result:
        body = f'guard("{name}", {error_target(function)}, [&] {{ {body}; }})'
    tracer, detour = tracing(function)
    # The MPI_ name is a weak alias, which a profiler may replace. A layer for another ABI defines
    # both names itself, and so needs a third.
    return (f"{tracer}RINGRUN_MPI_API {function.c_result} P{name}({function.c_parameters}) {{\n"
            f"{detour}  return {body};\n}}\n"
            f'[[gnu::weak, gnu::alias("P{name}")]] RINGRUN_MPI_API decltype(P{name}) {name};\n'
            f'[[gnu::alias("P{name}")]] RINGRUN_MPI_API decltype(P{name}) ringrun_{name};\n\n')


def main(include_folder: Path, generated_folder: Path) -> None:
    functions = read_functions()
    internal = [function for function in functions if "internal" in function.options]
    public = [function for function in functions if function not in internal]
    write_generated(include_folder / "ringrun/mpi_functions.h", NOTICE + prototypes(public))
    write_generated(generated_folder / "internal_functions.h", NOTICE + prototypes(internal))
    for folder in {function.folder for function in functions}:
        own = [function for function in functions if function.folder == folder]
        implemented = [each for each in own if each.name == each.implementation]
        write_generated(
            generated_folder / folder / "api.hpp",
            f'{NOTICE}#pragma once\n\n#include "bindings/mpi/core/entry.hpp"\n\n'
            "namespace ringrun::detail::mpi::api {\n"
            f"{''.join(map(implementation, implemented))}}}\n")
        write_generated(
            generated_folder / folder / "entry_points.cpp",
            f'{NOTICE}#include "bindings/mpi/{folder}/api.hpp"\n\n'
            'namespace ringrun::detail::mpi {\nextern "C" {\n\n'
            f"{''.join(map(entry_point, own))}}}\n}}\n")


if __name__ == "__main__":
    main(*map(Path, sys.argv[1:]))
