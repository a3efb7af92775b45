"""The names under which a library exports each function. Those that are called alike share one."""
from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass

from table import Function

from .procedures import (PREDEFINED_CALLBACKS, SIZEOF, SYNC_REG, f08_name, has_buffer, is_mpi1,
                         returns_memory, with_integer_handles)
from .wrappers import Wrapper

# The symbols of a procedure of mpi_f08.
F08Names = Callable[[Function], list[str]]


@dataclass(frozen=True)
class Definition:
    function: str
    symbols: list[str]
    text: str = ""  # empty for a function of library/predefined.h


def symbols_of(name: str) -> list[str]:
    """The usual symbols, and those of -fsecond-underscore and -ff2c."""
    return [prefix + name.lower() + suffix for prefix in ("", "p") for suffix in ("_", "__")]


def standard_names(function: Function) -> list[str]:
    return symbols_of(f08_name(function))


def definitions_of(function: Function, f08_names: F08Names) -> list[Definition]:
    def wrapper(form: Function, descriptors: bool, name: str, symbols: list[str]) -> Definition:
        return Definition(name, symbols, Wrapper(form, descriptors).definition(name))

    plain = with_integer_handles(function)
    symbols = [] if function.wide else symbols_of(function.c_name)
    if symbols and returns_memory(function):
        symbols += symbols_of(f"{function.c_name}_cptr")
    f08_symbols = [] if is_mpi1(function) else f08_names(function)
    if not has_buffer(function) and plain == function:
        return [wrapper(plain, False, f"{function.name}_fortran", symbols + f08_symbols)]
    return [wrapper(form, descriptors, name, names) for form, descriptors, name, names in (
        (plain, False, f"{function.name}_fortran", symbols),
        (function, True, f"{function.name}_f08", f08_symbols)) if names]


def definitions(procedures: list[Function], f08_names: F08Names) -> list[Definition]:
    return [
        *(each for function in procedures for each in definitions_of(function, f08_names)),
        *(Definition(function, symbols_of(name))
          for name, (function, _) in PREDEFINED_CALLBACKS.items()),
        Definition("store_element_size", f08_names(SIZEOF)),
        Definition("hide_from_optimizer", symbols_of(SYNC_REG.c_name) + f08_names(SYNC_REG))]


def c_source(functions: list[Definition], *more_headers: str) -> str:
    headers = ("arguments", "buffers", "callbacks", "predefined", *more_headers)
    return "".join(f'#include "bindings/fortran/library/{name}.h"\n' for name in headers) + "".join(
        f"\n{each.text}" + "".join(f"EXPORT({each.function}, {name});\n" for name in each.symbols)
        for each in functions)
