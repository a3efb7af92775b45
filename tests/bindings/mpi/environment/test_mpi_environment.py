"""The world, sessions and the native API start and end in any order: see lifetimes.cpp."""
import pytest


@pytest.fixture
def steps(run, ringrun, program, tmp_path):
    def output_of_steps(words, *wrapper, transport="shm"):
        done = run(ringrun, "-np", 3, "--transport", transport, *wrapper, program("mpi_lifetimes"),
                   *words.split(), cwd=tmp_path)
        assert done.stderr == ""
        return done.stdout

    return output_of_steps


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_sessions_come_before_beside_and_after_the_world(steps, transport):
    steps("open close open open close init close open close finalize open close open close",
          transport=transport)


@pytest.mark.parametrize("words", [
    "open close",
    "init open finalize close",
    "init send_across finalize",
    "close_at_exit open close open",
    "open close fork open close",
    "init open open open close close close finalize open use_closed close",
    "init native_with_store end_native finalize",
    "native end_native init finalize native end_native",
])
def test_other_orders(steps, words):
    steps(words)


def test_a_session_that_is_left_open_is_a_fault(run, ringrun, program):
    done = run(ringrun, "-np", 2, program("mpi_lifetimes"), "open", status=1)
    assert "without finalizing" in done.stderr


@pytest.mark.parametrize("step, level", [("describe", "MULTIPLE"),
                                         ("describe_in_thread", "SERIALIZED")])
def test_only_the_thread_that_has_been_calling_can_bring_in_others(steps, step, level):
    assert steps(f"init {step} finalize").split() == [
        f"thread_level=MPI_THREAD_{level}",
        "mpi_memory_alloc_kinds=mpi,system,mpi:alloc_mem,cuda:device"]


def test_the_environment_describes_the_job(steps):
    assert steps("init environment finalize") == "maxprocs=3\nargv=init environment finalize\n"


def test_the_native_api_cannot_join_beside_mpi_and_says_why(steps):
    assert "MPI and the native API each join by themselves" in steps("init native finalize")


@pytest.mark.parametrize("words", ["init native finalize", "init finalize native"])
def test_the_two_libraries_do_not_both_use_pmi(steps, words):
    without_ticket = ["env", "-u", "RINGRUN_TICKET", "-u", "RINGRUN_SIZE"]
    assert "can join through PMI only once" in steps(words, *without_ticket)
