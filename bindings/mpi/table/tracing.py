"""Which functions --trace records, and the C++ that does so."""
from __future__ import annotations

import re

from table import Function

TRACED_FOLDERS = ("collectives", "communicators", "environment", "io", "messages", "processes",
                  "requests", "rma")
# Those of these folders that only look something up, or set it.
LOCAL = re.compile(
    r"(?!Request_get_status).*_get(_.*)?|.*_set_(name|attr.*)|Get_(?!accumulate).*|"
    r"(Abi|Status|Info|Group|Grequest|Dims|Topo|Query|Is)_.*|Initialized|Finalized|Test_cancelled|"
    r".*_(rank|size|compare|remote_group|test_inter|coords|map|shift|neighbors.*|query|mem)|"
    r"Comm_group|Win_delete_attr")
POLLS = re.compile(r"Test(all|any|some)?|Im?probe|Request_get_status.*|Win_test|Parrived")
# The fields of TracedArguments, in their order, with the parameters that may fill each.
SHOWN = {"count": ("count", "sendcount", "origin_count", "recvcount"),
         "peer": ("dest", "source", "target_rank"),
         "tag": ("tag", "sendtag"),
         "root": ("root",)}


def is_traced(function: Function) -> bool:
    name = function.name.removesuffix("_c")
    return (function.folder in TRACED_FOLDERS and function.result is None
            and "internal" not in function.options
            and (name == "File_set_size" or not LOCAL.fullmatch(name)))


def shown_arguments(function: Function) -> str:
    given = {each.name for each in function.parameters
             if each.direction == "in" and not each.is_array}
    fields = {field: next(name for name in names if name in given)
              for field, names in SHOWN.items() if given.intersection(names)}
    if {"dest", "source"} <= given:
        fields["source"] = "source"
    return ", ".join(f".{field} = {name}" for field, name in fields.items())


def tracing(function: Function) -> tuple[str, str]:
    """A function that records the call and makes it again, and the line that leads there."""
    if not is_traced(function):
        return "", ""
    name = function.c_name
    arguments = ", ".join(each.name for each in function.parameters)
    kind = "poll" if POLLS.fullmatch(function.name) else "single"
    return (f"[[gnu::cold, gnu::noinline]] static int trace_{name}({function.c_parameters}) {{\n"
            f'  const TracedCall traced("{name}", {{{shown_arguments(function)}}}, '
            f"CallKind::{kind});\n  return P{name}({arguments});\n}}\n",
            f"  if (TracedCall::is_wanted()) return trace_{name}({arguments});\n")
