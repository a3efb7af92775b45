"""Recovers a known vector with three solvers. hypre is in C, and MUMPS in Fortran."""
import numpy
from mpi4py import MPI
from petsc4py import PETSc

SIDE = 12  # of a square grid, with a five-point stencil
matrix = PETSc.Mat().createAIJ(SIDE * SIDE, nnz=5)
assert matrix.comm.size == MPI.COMM_WORLD.size > 1
first, end = matrix.getOwnershipRange()
for row in range(first, end):
    matrix[row, row] = 4.5
    for column in (row - SIDE, row - 1, row + 1, row + SIDE):
        if 0 <= column < SIDE * SIDE:
            matrix[row, column] = -1
matrix.assemble()
wanted, image = matrix.createVecs()
wanted.array = numpy.cos(numpy.arange(first, end))
matrix.mult(wanted, image)

for name, preconditioner in (("jacobi", "jacobi"), ("hypre", "hypre"), ("mumps", "lu")):
    solver = PETSc.KSP().create()
    solver.setOperators(matrix)
    solver.setTolerances(rtol=1e-12)
    solver.pc.setType(preconditioner)
    if name == "mumps":
        solver.pc.setFactorSolverType("mumps")
    found = wanted.duplicate()
    solver.solve(image, found)
    assert (found - wanted).norm() < 1e-8
    PETSc.Sys.Print(name, "on", MPI.Get_library_version().split()[0])
