"""Where the backend is compiled to, and how often. A script stands in for the compiler."""
import os
import sys
import tempfile
from pathlib import Path

import torch

import ringrun

built = ringrun.compile_torch_backend()
folder = Path(sys.argv[1])
runs = folder / "runs"
compiler = folder / "c++"
compiler.write_text(f"""#!/bin/sh
echo >>{runs}
while [ "$1" != -o ]; do shift; done
sleep 0.3
cp {built} "$2"
""")
compiler.chmod(0o755)
del os.environ["RINGRUN_TORCH_CACHE"]
os.environ.update(CXX=str(compiler), XDG_CACHE_HOME=str(folder / "cache"))
tempfile.tempdir = str(folder)
os.umask(0o002)


def compilations():
    return runs.read_text().count("\n")


def refusal():
    try:
        return f"no error, but {ringrun.compile_torch_backend()}"
    except ringrun.Error as error:
        return str(error)


def many_ranks_compile_once():
    ranks = [os.fork() or os._exit(ringrun.compile_torch_backend().stat().st_size == 0)
             for _ in range(6)]
    assert [os.waitpid(rank, 0)[1] for rank in ranks] == [0] * 6 and compilations() == 1
    assert ringrun.compile_torch_backend().parent == folder / "cache/ringrun/torch-backend"


def a_compiled_backend_needs_no_compiler_but_another_pytorch_does():
    first = ringrun.compile_torch_backend()
    os.environ["CXX"] = "no-such-compiler"
    assert ringrun.compile_torch_backend() == first
    torch.__version__ = "9.9"
    assert "PyTorch 9.9: CXX names no-such-compiler" in refusal(), refusal()
    os.environ["CXX"] = "sh -c 'echo error: too old; exit 4'"
    assert "status 4\n  error: too old" in refusal(), refusal()
    os.environ["CXX"] = str(compiler)
    assert ringrun.compile_torch_backend() != first and compilations() == 2
    assert not list(first.parent.glob("partial-*"))


def a_cache_that_another_user_could_have_filled_is_not_used():
    cached = ringrun.compile_torch_backend()
    for level in cached.parents[:2]:
        assert level.stat().st_mode & 0o777 == 0o700
        for mode in (0o770, 0o1707):
            level.chmod(mode)
            assert ringrun.compile_torch_backend().parents[1] == folder
        level.chmod(0o755)
        assert ringrun.compile_torch_backend() == cached
        if os.geteuid() == 0:  # no other user can give a folder away
            os.chown(level, 1, -1)
            assert ringrun.compile_torch_backend().parents[1] == folder
            os.chown(level, 0, -1)
            level.symlink_to(level.rename(level.with_name("moved")))
            assert ringrun.compile_torch_backend() == cached
            os.lchown(level, 1, -1)
            assert ringrun.compile_torch_backend().parents[1] == folder
            os.lchown(level, 0, -1)


def without_a_home_it_uses_a_temporary_folder_of_its_own():
    os.environ["XDG_CACHE_HOME"] = str(runs)  # a file, in which not even root can make a folder
    temporary = ringrun.compile_torch_backend().parent
    assert temporary.parent == folder and compilations() == 3
    temporary.chmod(0o777)
    assert "no folder can hold it" in refusal() and "RINGRUN_TORCH_CACHE" in refusal()


many_ranks_compile_once()
a_compiled_backend_needs_no_compiler_but_another_pytorch_does()
a_cache_that_another_user_could_have_filled_is_not_used()
without_a_home_it_uses_a_temporary_folder_of_its_own()
