"""mpif.h and the modules."""
from __future__ import annotations

from table import HANDLES, Function

from .interfaces import NUMBERS, interface_block, interface_body, type_of
from .named_constants import NamedConstant
from .procedures import (PREDEFINED_CALLBACKS, SIZEOF, SYNC_REG, callback_types, f08_name, is_mpi1,
                         returns_memory, with_integer_handles)

# The library knows these by their addresses: see library/standard_sentinels.c. The blocks' names
# have no underscore, so -fsecond-underscore leaves them as they are.
SENTINELS = """\
      INTEGER MPI_BOTTOM, MPI_IN_PLACE, MPI_BUFFER_AUTOMATIC
      COMMON /RINGRUNBUFFERS/ MPI_BOTTOM, MPI_IN_PLACE
      COMMON /RINGRUNBUFFERS/ MPI_BUFFER_AUTOMATIC
      INTEGER MPI_ERRCODES_IGNORE(1)
      INTEGER MPI_UNWEIGHTED(1), MPI_WEIGHTS_EMPTY(1)
      COMMON /RINGRUNARRAYS/ MPI_ERRCODES_IGNORE
      COMMON /RINGRUNARRAYS/ MPI_UNWEIGHTED, MPI_WEIGHTS_EMPTY
      CHARACTER MPI_ARGV_NULL(1), MPI_ARGVS_NULL(1,1)
      COMMON /RINGRUNARGUMENTS/ MPI_ARGV_NULL, MPI_ARGVS_NULL
"""
INTEGER_STATUSES = """\
      INTEGER MPI_STATUS_IGNORE(MPI_STATUS_SIZE)
      INTEGER MPI_STATUSES_IGNORE(MPI_STATUS_SIZE,1)
      COMMON /RINGRUNSTATUSES/ MPI_STATUS_IGNORE, MPI_STATUSES_IGNORE
"""
F08_STATUSES = """\
  type(MPI_Status), bind(C, name="ringrun_f08_status_ignore") :: MPI_STATUS_IGNORE
  type(MPI_Status), bind(C, name="ringrun_f08_statuses_ignore") :: MPI_STATUSES_IGNORE(1)
"""
MODULE_START = """\
module {name}
  use, intrinsic :: iso_c_binding, only: c_ptr
  use ringrun_mpi_shared
  implicit none
  private :: c_ptr
"""


def parameter(declared_type: str, name: str, value: object) -> str:
    """Valid in fixed and in free form, which have no common way to continue a line."""
    return f"      {declared_type} {name}\n      PARAMETER ({name}={value})\n"


def integers(constants: list[NamedConstant]) -> str:
    return "".join(
        parameter(NUMBERS["MPI_Offset" if each.kind == "Offset" else "int"].upper(), each.name,
                  each.value) for each in constants)


def capabilities(f08: bool) -> str:
    return "".join(parameter("LOGICAL", name, ".TRUE." if f08 else ".FALSE.")
                   for name in ("MPI_SUBARRAYS_SUPPORTED", "MPI_ASYNC_PROTECTS_NONBLOCKING"))


def external_callbacks() -> str:
    return "".join(f"      EXTERNAL {name}\n" for name in PREDEFINED_CALLBACKS
                   if not name.endswith("_C"))


def include_file(procedures: list[Function], constants: list[NamedConstant]) -> str:
    functions = "".join(
        f"      {type_of(each.result, each, f08=False).upper()} {name}\n      EXTERNAL {name}\n"
        for each in procedures if each.result
        for name in (each.c_name.upper(), f"P{each.c_name.upper()}"))
    return (integers(constants) + capabilities(f08=False) + SENTINELS + INTEGER_STATUSES
            + external_callbacks() + functions)


def shared_module(constants: list[NamedConstant]) -> str:
    """What is the same in both modules, so that a program unit may use both."""
    declarations = """\
  type, bind(C) :: MPI_Status
    integer :: MPI_SOURCE, MPI_TAG, MPI_ERROR
    integer, private :: internal(MPI_STATUS_SIZE - 3)
  end type
"""
    operators = ""
    for kind in HANDLES:
        declarations += f"  type, bind(C) :: MPI_{kind}\n    integer :: MPI_VAL\n  end type\n"
        for operator, word in (("==", "equal"), ("/=", "unequal")):
            name = f"{word}_{kind.lower()}"
            declarations += f"  private :: {name}\n" + interface_block(
                [f"    module procedure {name}\n"], f"operator({operator})")
            operators += (f"  elemental logical function {name}(left, right)\n"
                          f"    type(MPI_{kind}), intent(in) :: left, right\n"
                          f"    {name} = left%MPI_VAL {operator} right%MPI_VAL\n  end function\n")
    for prefix in ("", "P"):
        body = interface_body(SIZEOF, prefix + f08_name(SIZEOF), f08=True)
        declarations += interface_block([body], prefix + SIZEOF.c_name)
    return ("module ringrun_mpi_shared\n  implicit none\n"
            + integers([each for each in constants if not each.is_handle]) + SENTINELS
            + f"{declarations}contains\n{operators}end module\n")


def mpi_module(procedures: list[Function], constants: list[NamedConstant]) -> str:
    text = (MODULE_START.format(name="mpi") + integers([c for c in constants if c.is_handle])
            + capabilities(f08=False) + INTEGER_STATUSES + external_callbacks())
    for function in (with_integer_handles(each) for each in (*procedures, SYNC_REG)):
        for name in () if function.wide else (function.c_name, f"P{function.c_name}"):
            body = interface_body(function, name, f08=False, c_pointers=False)
            if returns_memory(function):
                for_pointer = interface_body(function, f"{name}_cptr", f08=False)
                text += interface_block([body, for_pointer], name)
            else:
                # No generic name: that would refuse an array of another rank, or an element of one.
                text += interface_block([body])
    return text + "end module\n"


def f08_generics(procedures: list[Function]) -> dict[str, list[Function]]:
    """A large-count form shares the name of the plain one if its arguments tell the two apart."""
    def types_of(function: Function) -> list[str]:
        return [type_of(each, function, f08=True).replace("COUNT_KIND", "ADDRESS_KIND")
                for each in function.parameters]

    generics: dict[str, list[Function]] = {}
    for function in procedures:
        plain_name = function.c_name.removesuffix("_c")
        if not function.wide or any(each.is_callback for each in function.parameters):
            generics[function.c_name] = [function]
        elif types_of(function) != types_of(generics[plain_name][0]):
            generics[plain_name].append(function)
    return generics


def f08_module(procedures: list[Function], constants: list[NamedConstant]) -> str:
    text = MODULE_START.format(name="mpi_f08") + capabilities(f08=True) + F08_STATUSES
    text += "".join(
        f"  type(MPI_{each.kind}), parameter :: {each.name} = MPI_{each.kind}({each.value})\n"
        for each in constants if each.is_handle)
    text += "  abstract" + interface_block(
        [interface_body(each, each.c_name, f08=True, is_callback=True)
         for each in callback_types()])[1:]
    text += "".join(f"  procedure(MPI_{kind}) :: {name}\n"
                    for name, (_, kind) in PREDEFINED_CALLBACKS.items() if kind)
    current = [each for each in (*procedures, SYNC_REG) if not is_mpi1(each)]
    for name, specifics in f08_generics(current).items():
        for prefix in ("", "P"):
            text += interface_block(
                [interface_body(each, prefix + f08_name(each), f08=True) for each in specifics],
                prefix + name)
    return text + "end module\n"
