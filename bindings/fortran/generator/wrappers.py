"""The C function behind a Fortran procedure. Its text suits both ABIs, given their headers."""
from __future__ import annotations

from table import HANDLES, Function, Parameter

from .procedures import has_ierror, is_mpi1, keeps_buffers, makes_request

# What a Fortran argument points to, where its kind is not simply a C number.
POINTEES = {
    **dict.fromkeys((*HANDLES, "Status", "F08_status", "logical", "int_address", "int_attribute",
                     "int_state"), "MPI_Fint"),
    **dict.fromkeys(("attribute", "state"), "MPI_Aint"),
    **dict.fromkeys(("string", "argv", "argvs", "commands"), "char"),
    **dict.fromkeys(("buffer", "memory", "ranges", "unused"), "void"),
}
COMMUNICATOR_SIZES = ("peers", "indegree", "outdegree")

# These calls want only an address, or a single element.
USING_NO_SECTION = ("Get_address", "Free_mem", "Win_detach", "Compare_and_swap", "Fetch_and_op")


def converter(kind: str, direction: str) -> str:
    return f"PMPI_{'Type' if kind == 'Datatype' else kind}_{direction}"


class Wrapper:
    """With `descriptors`, a buffer comes as gfortran's array descriptor, as in mpi_f08."""

    def __init__(self, function: Function, descriptors: bool) -> None:
        self.function = function
        self.descriptors = descriptors
        self.declared: list[str] = []
        self.lengths: list[str] = []  # of strings; the compiler passes them after all else
        self.before: list[str] = []
        self.arguments: dict[str, str] = {}  # of the C function, by name
        self.after: list[str] = []
        self.succeeded = "code == MPI_SUCCESS" + " && *flag" * bool(function.parameter("flag"))
        for parameter in function.parameters:
            self.declare(parameter)
            if parameter.name not in self.arguments:
                self.arguments[parameter.name] = self.convert(parameter)

    def declare(self, parameter: Parameter) -> None:
        if parameter.kind == "absent":
            return
        pointee = POINTEES.get(parameter.kind) or parameter.value_type(self.function.wide)
        if parameter.is_callback:
            pointee = "Procedure"
        elif parameter.kind == "buffer" and self.descriptors:
            pointee = "const Descriptor"
        elif pointee == "char":
            self.lengths.append(f"int {parameter.name}_length")
        self.declared.append(f"{pointee}* {parameter.name}")

    def local(self, c_type: str, parameter: Parameter, value: str) -> str:
        self.before.append(f"{c_type} c_{parameter.name} = {value};")
        return f"c_{parameter.name}"

    def convert(self, parameter: Parameter) -> str:
        """Adds what the parameter needs before and after the call, and returns its C argument."""
        name, kind, is_input = parameter.name, parameter.kind, parameter.direction == "in"
        if kind == "absent":
            # Given an argv, MPI_Info_create_env says the same before MPI_Init and after it.
            return "(char*[]){NULL}" if (self.function.name, name) == (
                "Info_create_env", "argv") else "0"
        if kind == "unused":
            self.before.append(f"(void){name};")
            return "&" + self.local("void*", parameter, "NULL")
        if kind == "buffer":
            return self.section(parameter) if self.descriptors else f"buffer_at({name})"
        if kind in HANDLES:
            return self.handles(parameter) if parameter.is_array else self.handle(parameter)
        if POINTEES.get(kind) == "char":
            return self.text(parameter) if is_input else self.text_result(parameter)
        if kind in ("Status", "F08_status"):
            ignorable = kind == "Status" and parameter.direction == "out"
            return f"status_at({name})" if ignorable else f"(MPI_{kind}*){name}"
        if kind == "weights" or name == "array_of_errcodes":
            return f"{kind.removesuffix('s')}s_at({name})"
        if kind == "int_address" and parameter.is_array:
            return f"addresses_from(&arena, {self.length_of(parameter)}, {name})"
        if parameter.is_callback or kind in ("state", "int_state", "logical"):
            return name
        if is_input:
            return name if parameter.is_array else f"*{name}"
        return self.number_result(parameter)

    def number_result(self, parameter: Parameter) -> str:
        name, kind = parameter.name, parameter.kind
        if kind in ("attribute", "int_attribute", "int_address"):
            self.after.append(f"if ({self.succeeded}) *{name} = c_{name};")
            return "&" + self.local("MPI_Aint", parameter, "0")
        if kind == "flag":
            length = self.length_of(parameter) if parameter.is_array else "1"
            self.after.insert(0, f"if (code == MPI_SUCCESS) make_logicals({length}, {name});")
        elif kind == "index" and parameter.is_array:
            self.after.append("if (code == MPI_SUCCESS || code == MPI_ERR_IN_STATUS) "
                              f"count_from_one(*outcount, {name});")
        elif kind == "index":
            self.after.append(f"*{name} = c_{name} + (c_{name} != MPI_UNDEFINED);")
            return "&" + self.local("int", parameter, "MPI_UNDEFINED")
        return name

    def length_of(self, parameter: Parameter) -> str:
        """How many elements of an array this process may read."""
        length, comm = str(parameter.length), "PMPI_Comm_f2c(*comm)"
        if length in COMMUNICATOR_SIZES:
            size = f"PMPIX_Count_partners({comm}, MPIX_{length.upper()})"
            if parameter.name == "sendtypes":
                return f"{self.buffer_address('sendbuf')} == MPI_IN_PLACE ? 0 : {size}"
            return size
        return f"is_root(*root, {comm}) ? *count : 0" if self.function.parameter("root") else (
            f"*{length}")

    def handle(self, parameter: Parameter) -> str:
        name, kind = parameter.name, parameter.kind
        given = f"{converter(kind, 'f2c')}(*{name})"
        store = f"*{name} = {converter(kind, 'c2f')}(c_{name});"
        if parameter.direction == "in":
            return given
        if parameter.direction == "out":
            self.after.append(store)
            return "&" + self.local(f"MPI_{kind}", parameter, f"MPI_{kind.upper()}_NULL")
        # The argument may be a constant, as in MPI_Type_commit(MPI_INTEGER).
        self.before.append(f"MPI_{kind} given_{name} = {given};")
        self.after.append(f"if (c_{name} != given_{name}) {store}")
        return "&" + self.local(f"MPI_{kind}", parameter, f"given_{name}")

    def handles(self, parameter: Parameter) -> str:
        name, plural = parameter.name, f"{parameter.kind.lower()}s"
        self.before.append(f"const MPI_Count {name}_length = {self.length_of(parameter)};")
        array = f"{plural}_from(&arena, {name}_length, {name})"
        if parameter.direction == "out":
            array = f"null_{plural}(&arena, {name}_length)"
        if parameter.direction != "in":
            self.after.append(f"store_{plural}({name}_length, c_{name}, {name});")
        return self.local(f"MPI_{parameter.kind}*", parameter, array)

    def text(self, parameter: Parameter) -> str:
        name, kind = parameter.name, parameter.kind
        if kind == "string":
            keeps_indent = self.function.name.endswith(("_set_name", "Add_error_string"))
            return f"{'name' if keeps_indent else 'word'}_from(&arena, {name}, {name}_length)"
        count = "is_root(*root, PMPI_Comm_f2c(*comm))" if kind == "argv" else (
            self.length_of(parameter))
        return f"{kind}_from(&arena, {count}, {name}, {name}_length)"

    def text_result(self, parameter: Parameter) -> str:
        name, limit = parameter.name, self.function.parameter(parameter.length)
        store = f"store_text(c_{name}, {name}, {name}_length);"
        if limit and limit.direction == "in":
            self.arguments[limit.name] = f"least(*{limit.name}, {name}_length)"
        elif limit:
            # C counts the null character, both ways.
            self.arguments[limit.name] = "&" + self.local(
                "int", limit, f"least(*{limit.name}, {name}_length) + (*{limit.name} > 0)")
            store = f"{{ if (*{limit.name} > 0) {store} *{limit.name} = c_{limit.name} - 1; }}"
        self.after.append(f"if ({self.succeeded}) {store}")
        capacity = f"{name}_length + 1" if limit else parameter.length
        return self.local("char*", parameter, f"allocate(&arena, {capacity}, 1)")

    def buffer_address(self, name: str) -> str:
        return f"buffer_at({name}{'->address' * self.descriptors})"

    def section(self, parameter: Parameter) -> str:
        function, name = self.function, parameter.name
        if function.name in USING_NO_SECTION or function.name.endswith("_end"):
            return self.buffer_address(name)
        following = function.parameters[function.parameters.index(parameter) + 1:]
        copying = "kCopyIn" if parameter.direction == "in" else "kCopyInAndOut"
        if keeps_buffers(function) and (function.folder == "rma" or not makes_request(function)):
            copying = "kCopyNever"
        # A collective's count and datatype mostly describe several blocks, or two buffers.
        is_one_message = function.folder not in ("collectives", "operators") or name == "buffer"
        if following[0].name == "partitions":
            how, following = "partition_in({}, *partitions)", following[1:]
        elif is_one_message and len(following) > 1 and following[1].kind == "Datatype":
            how = f"message_in({{}}, {copying})"
        else:
            return self.local("void*", parameter, f"contiguous(&buffers, {name}, {copying})")
        count, datatype = following[:2]
        message = self.local("const Message", parameter, how.format(
            f"&buffers, {name}, *{count.name}, PMPI_Type_f2c(*{datatype.name})"))
        self.arguments[count.name] = f"{message}.count"
        self.arguments[datatype.name] = f"{message}.datatype"
        return f"{message}.address"

    def call(self) -> str:
        function = self.function
        callee = f"P{function.c_name}"
        arguments = [self.arguments[parameter.name] for parameter in function.parameters]
        value = function.parameter("attribute_val")
        if value:
            callee = f"PMPIX_{function.implementation}_x"
            if value.direction == "in":
                arguments.append(f"MPIX_ATTRIBUTE_{'INT' if is_mpi1(function) else 'AINT'}")
        elif any(parameter.is_callback for parameter in function.parameters):
            is_alias = "removed" in function.options
            callee = (function.implementation if is_alias else function.name).lower()
        return f"{callee}({', '.join(arguments)})"

    def call_with_buffers(self) -> list[str]:
        owner = next((each for each in self.function.parameters
                      if each.kind in ("Comm", "File", "Session", "Win")), None)
        kind, handle = (owner.kind, self.arguments[owner.name]) if owner else (
            "Comm", "MPI_COMM_SELF")
        request = "c_request" if makes_request(self.function) else "MPI_REQUEST_NULL"
        return ["int code = buffers.refusal;",
                f"if (code == MPI_SUCCESS) code = {self.call()};",
                f"else PMPI_{kind}_call_errhandler({handle}, code);",
                f"end_buffers(&buffers, {request});"]

    def statements(self) -> list[str]:
        function = self.function
        if not has_ierror(function):
            return [f"{'return ' * bool(function.result)}{self.call()};"]
        if any("&buffers" in line for line in self.before):
            lines = [f'Buffers buffers = {{"{function.c_name}", {int(keeps_buffers(function))}}};',
                     *self.before, *self.call_with_buffers(), *self.after]
        else:
            lines = [*self.before, f"const int code = {self.call()};", *self.after]
        if any("&arena" in line for line in lines):
            lines = ["Arena arena;", "begin_arena(&arena);", *lines, "end_arena(&arena);"]
        return lines + ["if (ierror != NULL) *ierror = code;"]

    def definition(self, name: str) -> str:
        function = self.function
        declared = self.declared + ["MPI_Fint* ierror"] * has_ierror(function) + self.lengths
        result = function.c_result if function.result else "void"
        body = "".join(f"  {line}\n" for line in self.statements())
        return f"static {result} {name}({', '.join(declared) or 'void'}) {{\n{body}}}\n"
