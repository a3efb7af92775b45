"""Prints the sum of the ranks, and the files that the package and the library came from."""
import array
from pathlib import Path

import ringrun

with ringrun.Runtime() as runtime:
    total = array.array("i", [runtime.world.rank])
    runtime.world.all_reduce(total)
    if runtime.world.rank == 0:
        mappings = Path("/proc/self/maps").read_text().splitlines()
        library = next(line[line.index("/"):] for line in mappings if "/libringrun.so" in line)
        print(total[0], Path(ringrun.__file__).parent.parent, Path(library).parent, sep="\n")
