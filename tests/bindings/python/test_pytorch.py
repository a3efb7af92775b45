"""The backend as pip installs it, with conda-forge's PyTorch."""
import json
import re
from pathlib import Path

import pytest

from support.needs import SOURCE_DIR, need
from support.store import KEYS, Server

JOBS_DIR = Path(__file__).parent


@pytest.fixture
def ending(python, tmp_path):
    return lambda name: [python, JOBS_DIR / "torch_endings.py", name, tmp_path]


def test_the_package_is_typed_and_has_the_projects_version(run, ringrun, site_dir):
    assert (site_dir / "ringrun/py.typed").exists()
    [metadata] = site_dir.glob("ringrun-*.dist-info")
    assert metadata.stem.removeprefix("ringrun-") in run(ringrun, "--version").stdout.split()


def test_every_call_works_and_the_script_ends_cleanly(run_torch, ringrun, python, tmp_path):
    done = run_torch(ringrun, "-np", 3, python, JOBS_DIR / "torch_collectives.py", tmp_path)
    assert done.stdout == "passed\n" * 3
    assert "Error" not in done.stderr


def test_ddp_and_fsdp2_give_gloos_losses(run_torch, torchrun, tmp_path):
    results = json.loads(run_torch(*torchrun, 2, JOBS_DIR / "torch_training.py", tmp_path).stdout)
    assert results["ringrun"] == results["gloo"]  # a sum of two rounds the same in either order
    for training in results["ringrun"].values():
        assert training["losses"][-1] < training["losses"][0] / 2


def test_the_survivors_of_a_loss_make_a_new_group(run_torch, ringrun, python, tmp_path):
    done = run_torch(ringrun, "-np", 3, "--on-failure", "continue", python,
                     JOBS_DIR / "torch_survivors.py", tmp_path)
    assert done.stdout == "3\n3\n"


def test_a_fault_raises_an_exception_that_names_the_rank(run_torch, torchrun):
    lines = run_torch(*torchrun, 3, JOBS_DIR / "torch_faults.py").stdout.splitlines()
    for fault, ranks, words in [("disagrees", 3, "op max"),
                                ("broadcasts_another_dtype", 3, "type bf16; ranks 0,2 used f16"),
                                ("gathers_another_dtype", 3, "type torch.float8_e5m2"),
                                ("disagrees_during_backward", 3, "barrier"),
                                ("is_late", 3, "barrier"),
                                ("misses_a_groups_timeout", 3, "its timeout is 0.5 s"),
                                ("misses_a_calls_timeout", 3, "its timeout is 0.5 s"),
                                ("is_polled_for", 3, "is late"),
                                ("misses_a_monitored_barrier", 3, "is late"),
                                ("calls_on_a_group_that_the_others_destroy", 3, "comm_free"),
                                ("vanishes", 2, "")]:
        errors = [line for line in lines if line.startswith(fault + ": ")]
        assert len(errors) == ranks, lines
        assert all("rank 1 " in error and words in error for error in errors), errors
    assert sum(line.startswith("stays_away: ") for line in lines) == 1
    assert not [line for line in lines if line.startswith(("is_late_where_allowed", "aborts"))]


@pytest.mark.parametrize("transport", ["shm", "tcp"])
def test_groups_come_and_go_and_tools_see_them(run_torch, ringrun, python, tmp_path, transport):
    done = run_torch(ringrun, "-np", 2, "--transport", transport, python,
                     JOBS_DIR / "torch_lives.py", tmp_path, TORCH_FR_BUFFER_SIZE=100)
    assert done.stdout == "passed\n" * 2


def test_a_rank_that_destroys_its_group_shows_its_traceback(run_torch, ringrun, ending):
    errors = run_torch(ringrun, "-np", 2, *ending("raises"), status=1).stderr
    assert "ValueError: bad sample" in errors
    assert re.search("ringrun: error: rank 1 .* exited with status 1", errors)


def test_sys_exit_finishes_its_calls_and_gives_the_job_its_status(run_torch, ringrun, ending):
    assert run_torch(ringrun, "-np", 2, *ending("exits"), status=3).stdout == "still running\n"


def test_a_timeout_can_be_handled_and_names_the_late_rank(run_torch, ringrun, ending):
    done = run_torch(ringrun, "-np", 2, *ending("times_out"), status=1)
    assert done.stdout == "handled\n" and re.search("error: rank 1 .* is late", done.stderr)


def test_a_last_save_outlasts_all_timeouts(run_torch, ringrun, ending, tmp_path):
    done = run_torch("sh", "-c", 'echo $$ >"$0"; exec "$@"', tmp_path / "launcher",
                     ringrun, "-np", 2, "--stall-timeout", 3, *ending("saves"))
    assert done.stdout == "saved\n"
    assert "running, last called all_reduce #5" in done.stderr  # the answer to SIGQUIT


def test_torchrun_restarts_a_job_that_died_while_it_formed(run_torch, torchrun, ending):
    done = run_torch(*torchrun, 2, "--max-restarts", 1, "--no-python", *ending("restarts"))
    assert done.stdout.count("attempt 1") == 2 and "the first attempt fails" in done.stderr


def test_the_backend_is_compiled_once_or_refused_clearly(run_torch, python, tmp_path):
    run_torch(python, JOBS_DIR / "torch_compiling.py", tmp_path)


def test_a_communicator_takes_tensors_but_no_lazy_views(run_torch, python):
    run_torch(python, JOBS_DIR / "torch_arrays.py")


def test_checkpoints_in_the_store(run_torch, ringrun, python, build_dir, tmp_path):
    need(list(build_dir.glob("lib/libringrun_store.so*")), "the store was not built")
    with Server(ringrun, tmp_path / "store") as server:
        done = run_torch(ringrun, "-np", 2, python, JOBS_DIR / "torch_checkpoints.py",
                         server.endpoint, server.root, **KEYS)
    assert done.stdout == "passed\n" * 2


def test_the_example_learns(run_torch, ringrun, python):
    done = run_torch(ringrun, "-np", 2, python, SOURCE_DIR / "examples/train.py")
    losses = [float(line.split()[-1]) for line in done.stdout.splitlines()]
    assert len(losses) == 5 and losses[-1] < 0.2
