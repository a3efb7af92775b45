"""The job is the one that was typed: its arguments, variables, folder, places and CPUs."""
import json
import os
import subprocess

import pytest

from support.jobs import output_of, run
from support.needs import SOURCE_DIR, need

WORDS = ["", "a  b", "$HOME", "*", ";", ":", "-np", "it's", '"', "\\", "--", "\udcff"]


def test_arguments_arrive_untouched(every_site):
    command = ["printf", "<%s>", *WORDS]  # one line, since the lines of two ranks may interleave
    alone = subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout
    assert every_site.start(2, *command).passes().raw_output == alone * 2


def test_variables_agree_on_every_rank(every_site):
    value = ("line $x `y` 'z'\n" * 700)[:10_000] + "\udcfe"
    job = every_site.shell(4, 'printenv FOO | cksum; echo "$BAR"', "-x", "BAR=a=b",
                           env={"FOO": value})
    alone = subprocess.run("cksum", input=os.fsencode(value + "\n"), stdout=subprocess.PIPE)
    assert job.passes().lines == [alone.stdout.decode().strip()] * 4 + ["a=b"] * 4


def test_ranks_know_their_places(ssh):
    script = ("echo $RINGRUN_RANK/$RINGRUN_SIZE $RINGRUN_LOCAL_RANK/$RINGRUN_LOCAL_SIZE "
              "$(hostname) $RANK/$WORLD_SIZE $LOCAL_RANK/$LOCAL_WORLD_SIZE "
              "$GROUP_RANK/$GROUP_WORLD_SIZE")
    job = ssh.start_command([ssh.ringrun, "-np", "4", "--hosts", "h2:2,h1", "sh", "-c", script])
    assert job.passes().lines == ["0/4 0/3 h2 0/4 0/3 0/2", "1/4 1/3 h2 1/4 1/3 0/2",
                                  "2/4 0/1 h1 2/4 0/1 1/2", "3/4 2/3 h2 3/4 2/3 0/2"]
    assert "notice: 4 ranks are more than the 3 slots" in job.errors


def test_a_host_keeps_its_own_variables_and_gets_those_of_its_entry(ssh, tmp_path):
    hostfile = tmp_path / "hosts.json"
    hostfile.write_text(json.dumps({"hosts": [
        {"host": "h1"}, {"host": "h2", "device": "mlx5_1", "env": {"FOO": "entry"}}]}))
    job = ssh.start_command(
        [ssh.ringrun, "--hostfile", hostfile, "-x", "FOO=flag", "--transport", "tcp", "sh", "-c",
         "echo $RANK $FOO ${RINGRUN_DEVICE-none} $RINGRUN_TRANSPORT ${DISPLAY-none} "
         "${PMIX_A-none}"], env={"DISPLAY": ":9", "PMIX_A": "1"})
    assert job.passes().lines == ["0 flag none tcp :9 none", "1 entry mlx5_1 tcp none none"]


@pytest.mark.parametrize("hosts", ["h1,h2", "h2,h1"])
def test_master_address_and_port_lead_to_rank_0(ssh, hosts):
    script = """
import os, socket, time
address, port = os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"])
if os.environ["RANK"] == "0":
    socket.create_server(("", port)).accept()[0].sendall(b"met")
else:
    while (client := socket.socket()).connect_ex((address, port)):
        time.sleep(0.02)
    print(client.recv(3).decode())
"""
    job = ssh.start_command([ssh.ringrun, "--hosts", hosts, "python3", "-c", script])
    assert job.passes().lines == ["met"]


def test_ranks_run_in_the_launchers_folder_or_in_wdir(site, tmp_path):
    (tmp_path / "a b").mkdir()
    assert site.start(2, "pwd", cwd=tmp_path).passes().lines == [str(tmp_path)] * 2
    job = site.start(2, "--wdir", "a b", "pwd", cwd=tmp_path)
    assert job.passes().lines == [str(tmp_path / "a b")] * 2
    job = site.start(2, "--wdir", "gone", "pwd", cwd=tmp_path)
    assert "cannot enter the folder" in job.ends_with(1).verdict


def test_a_folder_that_a_host_lacks_gets_a_warning(ssh):
    ssh.place[0].path("/run/only-here").mkdir()
    job = ssh.start(2, "pwd", cwd="/run/only-here").passes()
    assert "/run/only-here" in job.lines
    assert "warning: host h2 (rank 1) cannot enter the folder '/run/only-here'" in job.errors


@pytest.mark.parametrize("text, mode, status, reason", [
    (None, 0, 127, "there is no such file"),
    ("#!/bin/sh\n", 0o644, 126, "chmod +x"),
    ("#!/bin/sh\r\n", 0o755, 127, "carriage return"),
    ("#!/no/python\n", 0o755, 127, "its interpreter '/no/python' is missing"),
])
def test_a_program_that_cannot_run_is_explained(local, tmp_path, text, mode, status, reason):
    if text:
        (tmp_path / "app").write_bytes(text.encode())
        (tmp_path / "app").chmod(mode)
    assert reason in local.start(2, "./app", cwd=tmp_path).ends_with(status).verdict


def test_a_program_is_found_on_the_path_or_in_the_folder(local, tmp_path):
    (tmp_path / "app").write_text("echo no interpreter line\n")
    (tmp_path / "app").chmod(0o755)
    assert local.start(1, "app", cwd=tmp_path).passes().output == "no interpreter line\n"
    assert local.start(1, "-x", f"PATH={tmp_path}", "app").passes().lines
    assert "not on the PATH" in local.start(1, "app").ends_with(127).verdict


def test_an_open_mpi_program_is_refused_as_each_copy_would_be_alone(local, tmp_path):
    (tmp_path / "main.c").write_text("int main(void) { return 0; }\n")
    subprocess.run("cc -shared -Wl,-soname,libmpi.so.40 -o libmpi.so.40 main.c && "
                   "cc -o app main.c -Wl,--no-as-needed,-rpath,$PWD ./libmpi.so.40",
                   shell=True, cwd=tmp_path, check=True)
    assert "rank 0 of 1" in local.start(2, "./app", cwd=tmp_path).ends_with(1).verdict
    local.start(1, "./app", cwd=tmp_path).passes()


def test_open_mpi_behind_a_wrapper_is_told_to_fail_unless_the_user_objects(local):
    script = "echo ${OMPI_MCA_pml-none}"
    assert all("cannot-start-Open-MPI" in line for line in local.shell(2, script).passes().lines)
    assert local.shell(2, script, "-x", "OMPI_MCA_pml=ob1").passes().lines == ["ob1"] * 2
    assert local.shell(1, script).passes().lines == ["none"]


def test_ranks_inherit_no_stray_descriptor_signal_state_or_limit(local):
    script = "ls /proc/$$/fd | wc -l; grep -E 'Sig(Blk|Ign)' /proc/self/status; ulimit -n"
    caller = "trap '' PIPE HUP; ulimit -Sn 64; exec \"$@\" 7</dev/null"
    job = local.start_command(["sh", "-c", caller, "sh", *local.command(40), "sh", "-c",
                               f"[ $RANK != 39 ] || {{ {script}; }}"])
    count, blocked, ignored, limit = job.passes().output.splitlines()
    assert int(count) <= 8  # the standard three, the ticket, PMI, the daemon, the shell's pipe
    assert int(blocked.split()[1], 16) == int(ignored.split()[1], 16) & 0x7fffffff == 0
    assert limit == "64"


def allowed_cpus(site, ranks, *options):
    script = "import os; print(os.environ['RANK'], sorted(os.sched_getaffinity(0)))"
    lines = site.start(ranks, *options, "python3", "-Sc", script).passes().lines
    return [set(json.loads(line.split(maxsplit=1)[1])) for line in lines]


def test_ranks_are_bound_only_when_asked(local):
    mine = os.sched_getaffinity(0)
    assert allowed_cpus(local, 2) == [mine, mine]
    assert all(cpus and cpus <= mine for cpus in allowed_cpus(local, 2, "--bind", "numa"))


@pytest.mark.parametrize("binding, topology, wanted", [
    ("core", "core:2 pu:1", [{0}, {1}, {0}, {1}]),
    ("core", "core:1 pu:2", [{0, 1}] * 4),
    ("numa", "numa:2 core:1 pu:1", [{0}, {0}, {1}, {1}]),
])
def test_binding_follows_the_topology(local, monkeypatch, binding, topology, wanted):
    need({0, 1} <= os.sched_getaffinity(0), "CPUs 0 and 1 are not both allowed")
    monkeypatch.setenv("HWLOC_SYNTHETIC", topology)
    monkeypatch.setenv("HWLOC_THISSYSTEM", "1")
    assert allowed_cpus(local, 4, "--bind", binding) == wanted


def test_binding_keeps_within_the_launchers_cpus(local):
    cpu = max(os.sched_getaffinity(0))
    job = local.start_command(["taskset", "-c", str(cpu), *local.command(2), "--bind", "core",
                               "grep", "Cpus_allowed_list", "/proc/self/status"])
    assert job.passes().lines == [f"Cpus_allowed_list:\t{cpu}"] * 2


def test_a_dry_run_shows_the_placement_and_starts_nothing(local, tmp_path):
    job = local.start_command([local.ringrun, "--dry-run", "--hosts", "localhost:2", "touch",
                               "a b"], cwd=tmp_path)
    assert job.passes().output == "localhost: ranks 0-1 (this host)\ncommand: 'touch' 'a b'\n"
    assert list(tmp_path.iterdir()) == []


def test_the_example_hostfile_is_placed_as_documented(make_site):
    site = make_site(None, 1)
    job = site.start_command([site.ringrun, "--dry-run", "-np", "7", "--hostfile",
                              SOURCE_DIR / "configs/hostfiles/cluster.json", "./app"])
    assert job.passes().output.splitlines()[:3] == [
        "node1.example: ranks 0-1,5-6 (ssh)", "node2.example: ranks 2-3 (ssh as ana, port 2222)",
        "pod3.example: rank 4 (standing daemon, port 7070)"]


def test_a_hostfile_as_windows_saves_it_works(local, tmp_path):
    (tmp_path / "hosts").write_bytes(
        b'\xef\xbb\xbf// mine\r\n{"hosts": [\r\n\r\n{"host": "localhost", "slots": "2"},\r\n'
        b'{"host": "localhost"}]}')
    job = local.start_command([local.ringrun, "--hostfile", tmp_path / "hosts", "printenv", "RANK"])
    assert job.passes().lines == ["0", "1", "2"]


@pytest.mark.parametrize("arguments, cause", [
    ([], "no program was given"),
    (["-np", "0", "true"], "-np"),
    (["--nope", "true"], "unknown option '--nope'"),
    (["-np", "2", "--stdin", "2", "true"], "--stdin names rank 2"),
    (["--hostfile", "absent", "true"], "cannot read 'absent'"),
    (["--hostfile", "typo", "true"], "typo:2: hosts[0]: unknown key 'slot'"),
    (["--hostfile", "pod", "true"], "no --key-file was given"),
])
def test_bad_usage_has_status_2_and_names_the_cause(local, tmp_path, arguments, cause):
    (tmp_path / "typo").write_text('{"hosts": [\n{"host": "localhost", "slot": 2}]}')
    (tmp_path / "pod").write_text("127.0.0.1 daemon_port=1")
    job = local.start_command([local.ringrun, *arguments], cwd=tmp_path)
    assert cause in job.ends_with(2).verdict


@pytest.mark.parametrize("arguments, cause", [
    (["-np", "2", "--algorithm", "rng", "true"], "'rng'"),
    (["-np", "2", "--tuning", "wide", "true"], "save it as UTF-8"),
    (["-np", "2", "--tuning", "bare", "true"], "lacks the key 'version'"),
    (["tcpbench", "--transport", "verbs"], "--transport cannot be verbs"),
    (["tcpbench", "--transport", "shm"], "--transport cannot be shm"),
])
def test_a_bad_choice_is_refused_once_and_blames_no_rank(ringrun, tmp_path, arguments, cause):
    (tmp_path / "wide").write_text('{"format": "ringrun-tuning"}', encoding="utf-16")
    (tmp_path / "bare").write_text('{"format": "ringrun-tuning"}')
    done = run(ringrun, *arguments, cwd=tmp_path)
    assert done.returncode == 2 and done.stderr.count(cause) == 1
    assert "rank " not in done.stderr


@pytest.mark.parametrize("mode", ["bench", "tune", "tcpbench", "rdmabench", "doctor"])
def test_a_dry_run_with_json_prints_one_document(ringrun, tmp_path, mode):
    plan = json.loads(output_of(ringrun, mode, "--json", "--dry-run", "--hosts", "localhost:2",
                                cwd=tmp_path))
    assert plan == {"dry_run": True, "hosts": ["localhost"], "ranks": [[0, 1]]}
    assert not list(tmp_path.iterdir())


def test_a_dry_run_of_synth_writes_nothing(ringrun, tmp_path):
    output_of(ringrun, "synth", "--dry-run", "-o", "x.xml", "--plot", "x.svg", "--size", "1M",
              "--collective", "allgather", "--topology",
              SOURCE_DIR / "configs/topologies/a100-2.json", cwd=tmp_path)
    assert not list(tmp_path.iterdir())


def test_a_mode_after_the_options_gets_a_hint(ringrun, tmp_path):
    done = run(ringrun, "-np", 2, "rdmabench", cwd=tmp_path)
    assert done.returncode == 127 and "put the mode first" in done.stderr


def test_rdmabench_without_its_device_does_not_advise_tcp(ringrun):
    done = run(ringrun, "rdmabench", "--device", "absent")
    assert done.returncode == 1 and done.stderr.count("error:") == 1
    assert "absent" in done.stderr and "--transport tcp" not in done.stderr


def test_doctor_finds_a_fault_where_verbs_is_asked_for_and_absent(ringrun):
    done = run(ringrun, "doctor", "--transport", "verbs", "--device", "absent", "-t", 0.2)
    assert done.returncode == 1 and done.stdout.count("cannot use RDMA") == 1
