"""Attributes, error codes and handlers, groups, info objects and handles: see core.cpp."""


def test_the_objects_behave_as_the_standard_says(run, ringrun, program):
    done = run(ringrun, "-np", 5, program("mpi_core"))
    assert (done.stdout, done.stderr) == ("passed\n", "")


def test_a_passed_on_error_ends_the_job_with_its_details(run, ringrun, program):
    done = run(ringrun, "-np", 2, program("mpi_core"), "pass_on", status=1)
    assert "failed: MPI_Comm_call_errhandler: MPI_Group_incl: a rank is 7, but" in done.stderr


def test_a_fatal_error_is_printed_without_a_launcher_too(run, program):
    done = run(program("mpi_core"), "pass_on", status=1)
    assert done.stderr.startswith("ringrun: error: MPI_Comm_call_errhandler: ")


def test_an_error_after_finalize_goes_to_the_initial_handler(run, program):
    done = run(program("mpi_core"), "late", status=1)
    assert "MPI_Barrier: called after MPI_Finalize" in done.stderr
