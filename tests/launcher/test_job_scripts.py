"""Lines written for Open MPI, MPICH and Intel MPI start the job that they mean."""
import re
import subprocess

import pytest

from support.needs import need_program

SAY = "sh -c 'echo $RANK $RINGRUN_APPNUM \"$@\"' sh"


@pytest.mark.parametrize("name, line, wanted", [
    ("ringrun", f"-np 1 {SAY} a : -n 2 {SAY} b", ["0 0 a", "1 1 b", "2 1 b"]),
    ("ringrun", f"-np 1 {SAY} : b : -n x : -np", ["0 0 : b : -n x : -np"]),
    ("ringrun", f"-np 1 -- {SAY} : -np 2 b", ["0 0 : -np 2 b"]),
    ("ringrun", f"-np 1 {SAY} -- : -np 2 b", ["0 0 -- : -np 2 b"]),
    ("mpirun", f"-n1 {SAY} -- a: : -env A : -n2 {SAY} ::", ["0 0 -- a:", "1 1 ::", "2 1 ::"]),
    ("mpiexec", f"{SAY} : {SAY}", ["0 0", "1 1"]),
])
def test_colons_join_programs(mpiexec, name, line, wanted):
    assert mpiexec(line, name).passes().lines == wanted


def test_programs_have_their_own_variables_folders_and_hosts(ssh, tmp_path):
    for folder in ("one", "two"):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "app").write_text(
            f"#!/bin/sh\necho $RANK {folder} $(hostname) $(basename $(pwd -P)) $A $B $LOCAL_RANK\n")
        (tmp_path / folder / "app").chmod(0o755)
    line = ("-genv A all -genv B all -n 1 -host h2 -wdir one -env A mine ./app : "
            "-n 2 -host h1,h2 -x B=mine two/app")
    job = ssh.start_command([ssh.ringrun, *line.split()], cwd=tmp_path)
    assert job.passes().lines == ["0 one h2 one mine all 0", f"1 two h1 {tmp_path.name} all mine 0",
                                  f"2 two h2 {tmp_path.name} all mine 1"]


def test_programs_form_one_world(mpiexec, summing_rank):
    together = mpiexec(f"-n 3 {summing_rank}").passes().lines
    assert mpiexec(f"-n 1 {summing_rank} : -n 2 {summing_rank}").passes().lines == together


def test_no_program_starts_if_one_is_missing(mpiexec, tmp_path):
    assert "'./absent'" in mpiexec("-n 1 touch ran : -n 1 ./absent").ends_with(127).verdict
    assert "/gone'" in mpiexec("-n 1 touch ran : -n 1 -wdir gone true").ends_with(1).verdict
    assert not (tmp_path / "ran").exists()


def test_mpich_learns_its_programs_number(mpiexec, tmp_path):
    source = """#include <mpi.h>
#include <stdio.h>
int main(void) {
  int *number, found, rank;
  MPI_Init(NULL, NULL);
  MPI_Comm_rank(MPI_COMM_WORLD, &rank);
  MPI_Comm_get_attr(MPI_COMM_WORLD, MPI_APPNUM, &number, &found);
  printf("%d %d\\n", rank, found ? *number : -1);
  return MPI_Finalize();
}"""
    subprocess.run([need_program("mpicc.mpich"), "-xc", "-", "-o", tmp_path / "app"],
                   input=source, text=True, check=True)
    job = mpiexec("-genv UCX_TLS sm,self -n 2 ./app : -n 1 ./app")
    assert job.passes().lines == ["0 0", "1 0", "2 1"]


@pytest.mark.parametrize("flag", ["-configfile", "--app"])
def test_a_file_lists_the_programs(mpiexec, tmp_path, flag):
    (tmp_path / "job").write_bytes(
        b"\xef\xbb\xbf# two programs\r\n-genv A 'x  y'\r\n\r\n-n 1 printenv A # the first\r\n"
        b"-n 1 \\\r\n  printf '<%s>' \"a \\\"b\" ':' $HOME a#b ''")
    assert mpiexec(f"{flag} job").passes().lines == ['<a "b><:><$HOME><a#b><>', "x  y"]


def test_the_command_line_gives_a_files_programs_their_defaults(mpiexec, tmp_path):
    script = "sh -c 'echo $RANK $A $PWD'"
    (tmp_path / "job").write_text(f"-n 1 -env A own {script}\n{script}\n")
    job = mpiexec("-wdir / -env A all -H localhost:3 --app job")
    assert job.passes().lines == ["0 own /", "1 all /", "2 all /"]


def test_a_dry_run_shows_each_program(mpiexec):
    assert mpiexec("--dry-run -n 1 a x : -n 2 b").passes().output.splitlines()[1:] == [
        "command of rank 0: 'a' 'x'", "command of ranks 1-2: 'b'"]


@pytest.mark.parametrize("flags, wanted", [
    ("-genv A 1 -genv B=2=3", "1 2=3 c"),
    ("-env A '' -genv A 1 -xB=2", " 2 c"),
    ("-genvnone -genv B 2", "- 2 -"),
    ("-genvlist A", "a - -"),
    ("-genvnone -envlist C", "- - c"),
    ("-genvnone -envall", "a - c"),
])
def test_flags_set_the_environment(mpiexec, flags, wanted):
    job = mpiexec(f"-n 1 {flags} sh -c 'echo \"${{A--}} ${{B--}} ${{C--}}\"'",
                  env={"A": "a", "C": "c"})
    assert job.passes().lines == [wanted]


def test_path_and_gwdir_say_where_programs_are(mpiexec, tmp_path):
    (tmp_path / "bin").mkdir()
    (tmp_path / "bin/where").symlink_to("/bin/pwd")
    job = mpiexec(f"-gwdir bin -n 1 -path {tmp_path}/bin where : -n 1 -wdir / pwd")
    assert job.passes().lines == ["/", f"{tmp_path}/bin"]


def test_ranks_get_open_mpis_variables_unless_each_is_its_own_job(mpiexec):
    script = ("sh -c 'echo $OMPI_COMM_WORLD_RANK/$OMPI_COMM_WORLD_SIZE "
              "$OMPI_COMM_WORLD_LOCAL_RANK/$OMPI_COMM_WORLD_LOCAL_SIZE'")
    assert mpiexec(f"-H localhost,127.0.0.1:2 {script}").passes().lines == [
        "0/3 0/1", "1/3 0/2", "2/3 1/2"]
    assert mpiexec(f"-n 2 -x OMPI_MCA_pml=ob1 {script}").passes().lines == ["/ /"] * 2


@pytest.mark.parametrize("flag", ["-l", "-prepend-rank", "--output tag"])
def test_output_is_tagged_and_merged(mpiexec, flag):
    job = mpiexec(f"{flag} --merge-stderr-to-stdout -n 2 sh -c 'echo a >&2'").passes()
    assert (job.lines, job.errors) == (["[0] a", "[1] a"], "")


@pytest.mark.parametrize("flags, transport, notice", [
    ("--allow-run-as-root -genvall", "auto", ""),
    ("--mca btl tcp,self", "tcp", ""),
    ("--mca btl self,tcp --mca pml ucx", "auto",
     "'--mca btl self,tcp', '--mca pml ucx' have no effect"),
    ("-genv I_MPI_PIN_DOMAIN omp", "auto", "'I_MPI_PIN_DOMAIN=omp' has no effect"),
    ("-iface ib0", "auto", "'-iface ib0' has no effect"),
    ("true : -n 1 --bind-to none", "auto", "'--bind-to' holds for every program"),
])
def test_a_flag_is_acted_on_or_named(mpiexec, flags, transport, notice):
    job = mpiexec(f"-n 1 {flags} sh -c 'echo ${{RINGRUN_TRANSPORT-auto}}'").passes()
    assert job.lines == [transport]
    assert notice in job.errors and bool(notice) == bool(job.errors)


@pytest.mark.parametrize("line, cause", [
    ("-n 1 true :", "part 2 of the job names no program"),
    (": true", "part 1 of the job names no program"),
    ("-n 1 true : -n 0 true", "-n"),
    ("-genv A", "'-genv' needs a value"),
    ("-host '' true", "-host cannot be empty"),
    ("--output-filename out true", "cannot do what --output-filename asks"),
    ("-configfile job true", "both in 'job' and on the command line"),
    ("-configfile job", "job:2: unknown option '--nope'"),
    ("-configfile open", "open:1: a quote is never closed"),
    ("-configfile loop", "loop:1: one file of programs cannot name another"),
    ("-configfile /dev/zero", "16 MiB"),
])
def test_a_bad_line_is_refused(mpiexec, tmp_path, line, cause):
    (tmp_path / "job").write_text("-n 1 true\n--nope true\n")
    (tmp_path / "open").write_text("echo 'a\necho b'\n")
    (tmp_path / "loop").write_text("-configfile loop\n")
    assert cause in mpiexec(line).ends_with(2).verdict


def test_a_time_limit_says_where_every_rank_was(mpiexec, local, program):
    job = mpiexec(f"--timeout 3 -n 2 {program('waiting_rank')}", env={"MPIEXEC_TIMEOUT": "90"})
    verdict = job.ends_with(124).verdict
    assert verdict.startswith("the job reached its time limit of 3 s")
    assert re.search(r"rank 0 .*waited .* in \w*barrier", verdict, re.I)
    assert re.search(r"rank 1 \(.*pid \d+\): running", verdict)
    local.assert_nothing_left()


def test_a_time_limit_holds_for_any_program_and_delays_none(mpiexec):
    job = mpiexec("-n 2 sleep 100", "ringrun", env={"MPIEXEC_TIMEOUT": "0.2"})
    assert "time limit of 0.2 s" in job.ends_with(124).verdict
    mpiexec("--timeout 1000 -n 2 true").passes()
    assert "MPIEXEC_TIMEOUT" in mpiexec("true", env={"MPIEXEC_TIMEOUT": "1h"}).ends_with(2).verdict
