"""The ranks write a row each of a chunked dataset together, and one reads all without MPI."""
import h5py
import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
table = numpy.arange(world.size * 500).reshape(world.size, 500)
with h5py.File("rows.h5", "w", driver="mpio", comm=world) as file:
    rows = file.create_dataset("rows", table.shape, dtype="i4", chunks=(world.size, 100))
    with rows.collective:
        rows[world.rank] = table[world.rank]
world.Barrier()
if world.rank == 0:
    with h5py.File("rows.h5") as file:
        assert numpy.array_equal(file["rows"], table)
    print(len(table), "rows of 500 on", MPI.Get_library_version().split()[0])
