"""The package without PyTorch."""
import functools
import os
import sys
from pathlib import Path

import pytest

from support.needs import SOURCE_DIR

JOIN = "import ringrun; print(ringrun.Runtime().world.size)"


@pytest.fixture
def run_python(run):
    return functools.partial(run, PYTHONPATH=SOURCE_DIR / "bindings/python",
                             PYTHONDONTWRITEBYTECODE=1, OPENBLAS_NUM_THREADS=1, RINGRUN_LIBRARY="")


@pytest.mark.parametrize("ranks, transport, mode", [(2, "tcp", "plain"), (3, "tcp", "plain"),
                                                    (3, "shm", "progress")])
def test_every_call_works_on_buffers(run_python, ringrun, ranks, transport, mode):
    done = run_python(ringrun, "-np", ranks, "--transport", transport, sys.executable,
                      Path(__file__).with_name("numpy_job.py"), mode)
    assert done.stdout == "passed\n" * ranks


def test_the_library_is_found_by_a_link_on_the_path_or_by_name(
    run_python, ringrun, build_dir, tmp_path
):
    missing = run_python(sys.executable, "-c", JOIN, PATH=tmp_path, status=1)
    assert "cannot find libringrun.so" in missing.stderr and "RINGRUN_LIBRARY" in missing.stderr
    for setting in (build_dir / "lib/libringrun.so", build_dir / "lib"):
        named = run_python(sys.executable, "-c", JOIN, PATH=tmp_path, RINGRUN_LIBRARY=setting)
        assert named.stdout == "1\n"
    wrong = run_python(sys.executable, "-c", JOIN, RINGRUN_LIBRARY=__file__, status=1)
    assert f"cannot load {__file__}" in wrong.stderr
    os.symlink(ringrun, tmp_path / "ringrun")
    assert run_python(sys.executable, "-c", JOIN, PATH=tmp_path).stdout == "1\n"


@pytest.mark.parametrize("fault, status, words", [
    ("world.all_reduce(data, op='max')", 1, "op max"),
    ("1 / 0", 1, "ZeroDivisionError"),
    ("sys.exit(3)", 3, "status 3"),
    ("runtime.abort(7)", 7, "abort"),
])
def test_the_verdict_names_the_rank(run_python, ringrun, fault, status, words):
    script = f"""if True:
        import array, ringrun, sys
        data = array.array("d", [1])
        with ringrun.Runtime() as runtime:
            world = runtime.world
            if world.rank == 1:
                {fault}
            world.all_reduce(data)
    """
    done = run_python(ringrun, "-np", 3, sys.executable, "-c", script, status=status)
    assert "ringrun: error: rank 1 " in done.stderr and words in done.stderr


@pytest.mark.parametrize("call, usual, odd, words", [
    ("broadcast(one)", "f2", "i2", "type i16; ranks 0,2 used f16"),
    ("broadcast(one)", "i1", "u1", "type u8; ranks 0,2 used i8"),
    ("all_gather(one, many)", "f4", ">f4", "type >f4; ranks 0,2 used f32"),
    ("gather(one, many, counts=[2] * 3)", "f8", "i8", "type i64; ranks 0,2 used f64"),
    ("scatter(many, one)", "i4,f4", "f4,i4", "type [('f0', '<f4'), ('f1', '<i4')]"),
    ("all_to_all(many, many.copy())", "c8", "f8", "type f64; ranks 0,2 used c64"),
    ("all_reduce(one, op='max')", "u1", "?", "type bool; ranks 0,2 used u8"),
    ("all_reduce(numpy.zeros(2).view(dtype))", "f4", "c8", "type c64; ranks 0,2 used f32"),
])
def test_types_of_one_size_are_told_apart(run_python, ringrun, call, usual, odd, words):
    script = f"""if True:
        import numpy, ringrun
        world = ringrun.Runtime().world
        dtype = {odd!r} if world.rank == 1 else {usual!r}
        one, many = numpy.zeros(2, dtype), numpy.zeros(6, dtype)
        world.{call}
        world.barrier()
    """
    done = run_python(ringrun, "-np", 3, sys.executable, "-c", script, status=1)
    assert "ringrun: error: rank 1 " in done.stderr and words in done.stderr, done.stderr
