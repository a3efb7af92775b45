"""The library's behaviour beyond right results: see scenarios/."""
import re

import pytest

from support.jobs import output_of, run

each_transport = pytest.mark.parametrize("transport", ["shm", "tcp"])


@pytest.fixture
def scenario(ringrun, program):
    return lambda options, *arguments: [ringrun, *options, program("scenario"), *arguments]


def test_the_first_example(ringrun, program):
    output_of(program("all_reduce"))
    output_of(ringrun, "-np", 4, program("all_reduce"))


@pytest.mark.parametrize("ranks", [1, 4])
def test_gradient_descent_converges(ringrun, program, ranks):
    printed = output_of(ringrun, "-np", ranks, program("gradient_descent"))
    losses = [float(loss) for loss in re.findall(r"loss (\S+)", printed)]
    assert losses[0] > 10 and losses[-1] < 0.0002


@pytest.mark.parametrize("ranks", [1, 3])
def test_bad_arguments_are_refused_and_leave_the_job_usable(scenario, ranks):
    output_of(*scenario(["-np", ranks], "bad_arguments"))


@each_transport
def test_a_truncated_message_leaves_the_job_usable(scenario, transport):
    output_of(*scenario(["-np", 2, "--transport", transport], "truncation"))


@pytest.mark.parametrize("variable, value, words", [
    ("RINGRUN_TRANSPORT", "pigeon", "give one of auto, shm, tcp, verbs"),
    ("RINGRUN_ALGORITHM", "rign", "ring"),
    ("RINGRUN_TUNING", "/no/such/table.json", "No such file"),
])
def test_a_bad_variable_is_named(program, variable, value, words):
    done = run("env", f"{variable}={value}", program("scenario"), "special_values")
    assert done.returncode == 1
    assert value in done.stderr and words in done.stderr


@pytest.mark.parametrize("name", ["wrapper_calls", "wrapper_owners"])
def test_wrapper(scenario, name):
    output_of(*scenario(["-np", 3], name))


def test_an_exception_fails_the_job_instead_of_waiting(scenario):
    done = run(*scenario(["-np", 3], "unwinding"))
    assert done.returncode == 1
    assert "ringrun: error: rank 1 " in done.stderr


def test_an_error_has_a_code_and_a_culprit_and_is_sticky(scenario):
    done = run(*scenario(["-np", 3, "--grace", 60], "catch_mismatch"))
    assert done.returncode != 0
    assert done.stdout.splitlines() == ["code 5, culprit 2"] * 6


@each_transport
@pytest.mark.parametrize("mode", ["multiple", "progress"])
def test_threads_call_at_once(scenario, mode, transport):
    output_of(*scenario(["-np", 3, "--transport", transport], "threads", mode))


@each_transport
def test_the_progress_thread_works_while_the_program_does_not(scenario, transport, tmp_path):
    output_of(*scenario(["-np", 2, "--transport", transport], "progress_thread", tmp_path / "done"))


@pytest.mark.parametrize("flags, transport", [(0, "shm"), (1, "tcp"), (2, "shm")])
def test_an_operator_may_make_local_calls_and_no_others(scenario, flags, transport):
    output_of(*scenario(["-np", 3, "--transport", transport], "calls_in_an_operator", flags))


@each_transport
def test_nans_and_signed_zeros_from_any_rank(scenario, transport):
    output_of(*scenario(["-np", 4, "--transport", transport], "special_values"))


@each_transport
def test_reproducible_bits_at_any_size_and_offset(scenario, transport):
    output_of(*scenario(["-np", 9, "--transport", transport, "--reproducible"], "reproducible"))


@pytest.mark.parametrize("ranks", [2, 3])
def test_small_calls_allocate_nothing(ringrun, program, ranks):
    output_of(ringrun, "-np", ranks, program("allocation_check"))


@each_transport
@pytest.mark.parametrize("name", ["finalize_with_calls_queued", "forked_child", "wildcard_order",
                                  "free_with_calls_under_way", "allocations_at_a_fork"])
def test_lifetimes(scenario, transport, name):
    output_of(*scenario(["-np", 2, "--transport", transport], name))


@pytest.mark.parametrize("options", [["--transport", "shm"], ["--transport", "tcp"],
                                     ["--protocol", "eager"]], ids=["board", "tcp", "rings"])
@pytest.mark.parametrize("collective", ["broadcast", "scatter", "gather", "reduce", "scan"])
def test_a_rank_that_only_sends_runs_thousands_of_calls_ahead(scenario, options, collective):
    output_of(*scenario(["-np", 3, "--stall-timeout", 20, *options], "run_ahead_of_a_receive",
                        collective))


@pytest.mark.parametrize("collective", ["broadcast", "scatter", "gather", "reduce", "scan"])
def test_ranks_inside_a_tree_on_the_board_run_ahead_too(scenario, collective):
    output_of(*scenario(["-np", 10, "--stall-timeout", 20, "--algorithm", "hierarchical_tree"],
                        "run_ahead_of_a_receive", collective))


def test_ranks_run_ahead_by_turns_and_wait_when_there_is_no_room(scenario):
    output_of(*scenario(["-np", 3], "run_ahead_by_turns"))


def test_a_million_small_blocks_outlive_their_runtime(scenario):
    output_of(*scenario(["-np", 2], "a_million_allocations"))


def test_no_peer_touches_a_buffer_after_its_call_has_failed(scenario, tmp_path):
    done = run(*scenario(["-np", 3, "--grace", 60], "slow_peer_after_an_error", tmp_path))
    assert done.stdout == "untouched\n", done.stderr


def test_a_steady_loop_stays_within_limits_on_files_and_addresses(scenario):
    output_of("prlimit", f"--fsize={256 << 20}", f"--as={1 << 30}",
              *scenario(["-np", 3], "make_and_free"))


@pytest.mark.parametrize("library", ["libringrun.so", "libmpi_abi.so"])
def test_no_thread_local_object_has_a_destructor(build_dir, library):
    """It would run before the program's last calls: see base/per_thread.hpp."""
    imports = output_of("nm", "--dynamic", "--undefined-only", build_dir / "lib" / library)
    assert "__cxa_throw" in imports and "__cxa_thread_atexit" not in imports


def test_no_static_object_of_the_mpi_binding_has_a_destructor(build_dir):
    """The runtime has only Asio's error categories, whose destructors are empty."""
    objects = list((build_dir / "bindings/mpi").rglob("*.o"))
    imports = output_of("nm", "--undefined-only", "--print-file-name", *objects).splitlines()
    assert any("__cxa_throw" in line for line in imports)
    assert [line for line in imports if "__cxa_atexit" in line] == []
