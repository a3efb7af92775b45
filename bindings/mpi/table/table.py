"""Reads functions.txt, whose first lines describe its format."""
from __future__ import annotations

import re
from dataclasses import dataclass, replace
from pathlib import Path

HANDLES = ("Comm", "Datatype", "Errhandler", "File", "Group", "Info", "Message", "Op", "Request",
           "Session", "Win")

# These are ints in C. Fortran or another ABI has other values for them, or another type.
ENUMERATIONS = (
    "amode", "assertion", "bind", "combiner", "comparison", "darg", "distribution", "error", "flag",
    "index", "keyval", "lock_type", "order", "pvar_class", "rank", "scope", "split_type", "tag",
    "thread_level", "topology", "typeclass", "verbosity", "whence")

# The type in the plain form of a function, and in its large-count form.
WIDENED = {"count": ("int", "MPI_Count"), "displacement": ("int", "MPI_Aint"),
           "address": ("MPI_Aint", "MPI_Count")}

# Kinds whose C type does not follow from their direction.
POINTERS = {
    "arguments": "char***",  # those of main
    "argv": "char**",  # ends in a null pointer
    "argvs": "char***",
    "attribute": "void*",  # `out`: the address of one
    "commands": "char**",
    "memory": "void*",  # the address of a pointer
    "state": "void*",  # passed on, and never read
}

# The other kinds are `int`, `double`, `buffer` (data of any type), `string`, `ranges` (triples),
# `weights` (ints, or MPI_UNWEIGHTED), and C types without their MPI_, such as `Aint` and `Status`.


@dataclass(frozen=True)
class Parameter:
    name: str
    kind: str
    direction: str = "in"
    length: str | None = None
    optional: bool = False  # may be a null pointer

    @property
    def is_array(self) -> bool:
        return self.length is not None and self.kind != "string"

    @property
    def is_callback(self) -> bool:
        return "_function" in self.kind

    def value_type(self, wide: bool) -> str:
        """The C type of the value, or of an array's element."""
        if self.kind in WIDENED:
            return WIDENED[self.kind][wide]
        if self.kind in ENUMERATIONS or self.kind in ("weights", "ranges"):
            return "int"
        if self.kind.endswith("_x") or self.kind == "Destructor_function":
            return f"MPIX_{self.kind}"
        if self.kind[0].isupper():
            return f"MPI_{self.kind}"
        return {"buffer": "void", "string": "char"}.get(self.kind, self.kind)

    def c_type(self, wide: bool) -> str:
        if self.kind in POINTERS:
            return POINTERS[self.kind]
        value = self.value_type(wide)
        if self.is_callback or self.direction != "in":
            return f"{value}*"
        by_address = self.is_array or self.kind in ("buffer", "string", "Status", "F08_status")
        return f"const {value}*" if by_address else value

    def declaration(self, wide: bool) -> str:
        if self.kind == "ranges":
            return f"int {self.name}[][3]"
        return f"{self.c_type(wide)} {self.name}"


@dataclass(frozen=True)
class Function:
    """One C function. A row of the table gives up to six."""

    name: str  # as in Iallreduce_c
    folder: str
    parameters: tuple[Parameter, ...]
    implementation: str  # the name in namespace api
    options: frozenset[str] = frozenset()
    result: Parameter | None = None  # None: an error code
    errors: str | None = None
    form: str | None = None  # of a collective: blocking, nonblocking or persistent
    wide: bool = False  # a large-count form

    @property
    def c_name(self) -> str:
        return ("MPIX_" if self.options & {"extension", "internal"} else "MPI_") + self.name

    @property
    def c_result(self) -> str:
        return self.result.c_type(False) if self.result else "int"

    @property
    def c_parameters(self) -> str:
        declared = [parameter.declaration(self.wide) for parameter in self.parameters]
        return ", ".join(declared + ["..."] * ("variadic" in self.options)) or "void"

    def parameter(self, name: str | None) -> Parameter | None:
        return next((parameter for parameter in self.parameters if parameter.name == name), None)


def parse_parameters(text: str, usual: dict[str, Parameter]) -> tuple[Parameter, ...]:
    def parse(item: str) -> Parameter:
        if item in usual:
            return usual[item]
        match = re.fullmatch(r"(\w+): (optional )?(?:(out|inout) )?(\w+)(?:\[([\w*]+)\])?", item)
        if match is None:
            raise ValueError(f"functions.txt: cannot read the parameter '{item}'")
        return Parameter(match[1], match[4], match[3] or "in", match[5], bool(match[2]))

    return tuple(map(parse, text.split(", "))) if text else ()


def parse_function(row: str, folder: str, usual: dict[str, Parameter]) -> Function:
    match = re.fullmatch(
        r"(\w+)\((.*)\)(?: -> (\w+))?((?: \w+)*?)(?: errors=(\w+))?(?: = (\w+))?", row)
    if match is None:
        raise ValueError(f"functions.txt: cannot read the row '{row}'")
    name, parameters, result, options, errors, implementation = match.groups()
    return Function(name, folder, parse_parameters(parameters, usual), implementation or name,
                    frozenset(options.split()), Parameter("result", result) if result else None,
                    errors, wide=name.endswith("_c"))


def forms_of(function: Function, usual: dict[str, Parameter]) -> list[Function]:
    forms = [function]
    if "collective" in function.options:
        name, parameters = function.name, function.parameters
        forms = [
            replace(function, form="blocking"),
            replace(function, form="nonblocking", name=f"I{name.lower()}",
                    parameters=(*parameters, usual["request"])),
            replace(function, form="persistent", name=f"{name}_init",
                    parameters=(*parameters, usual["info"], usual["request"]))]
    if any(parameter.kind in WIDENED for parameter in function.parameters):
        forms += [replace(form, name=f"{form.name}_c", wide=True) for form in forms]
    return forms


def read_functions() -> list[Function]:
    text = Path(__file__).with_name("functions.txt").read_text()
    functions: list[Function] = []
    usual: dict[str, Parameter] = {}
    folder = ""
    for row in re.sub(r"\n +", " ", text).splitlines():
        if row.startswith("["):
            folder = row.strip("[]")
        elif folder == "parameters":
            usual.update((each.name, each) for each in parse_parameters(row, {}))
        elif row and not row.startswith("#"):
            functions += forms_of(parse_function(row, folder, usual), usual)
    return functions


def write_generated(path: Path, text: str) -> None:
    """Leaves an equal file alone, so that nothing is rebuilt."""
    if not path.exists() or path.read_text() != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)
