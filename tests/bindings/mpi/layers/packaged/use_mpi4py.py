"""Pickled objects, arrays and a window, on any number of ranks."""
import numpy
from mpi4py import MPI

world = MPI.COMM_WORLD
rank, size = world.rank, world.size

assert world.alltoall([(rank, to) for to in range(size)]) == [(of, rank) for of in range(size)]
sent = world.issend({"from": rank}, (rank + 1) % size, tag=3)
assert world.mprobe(tag=3).recv() == {"from": (rank - 1) % size}
sent.wait()

squares = numpy.zeros(size)
squares[rank] = rank * rank
world.Allgather(MPI.IN_PLACE, squares)
assert list(squares) == [each * each for each in range(size)]

total = numpy.zeros(1, dtype="i8")
window = MPI.Win.Create(total, comm=world)
window.Fence()
window.Accumulate(numpy.array([rank + 1], dtype="i8"), 0)
window.Fence()
window.Free()
if rank == 0:
    assert total[0] == sum(range(size + 1))
    print("objects and arrays on", MPI.Get_library_version().split()[0])
