"""Starting through a real sshd and through standing daemons."""
import os
import re
import shutil
import signal

import pytest

from support.cluster import wait_until
from support.jobs import proc_file
from support.needs import SOURCE_DIR


def login_script(host, text):
    """sshd's bash reads this file before it runs the command."""
    host.path("/run/home/.bashrc").write_text(text + "\n")


def test_a_banner_and_a_bare_path_do_no_harm(make_site):
    site = make_site("ssh", 3)
    for host in site.place:
        login_script(host, "echo Welcome; echo 'Mind the quota' >&2; PATH=/usr/bin:/bin")
    job = site.start(3, "hostname").passes()
    assert (job.lines, job.errors) == (["h1", "h2", "h3"], "")


def test_hosts_are_started_in_parallel(make_site, tmp_path):
    site = make_site("ssh", 4)
    for host in site.place:  # no login ends until all three have begun
        login_script(host, f"cd {tmp_path}; touch {host.name}; "
                           "until [ -e h2 -a -e h3 -a -e h4 ]; do sleep 0.02; done")
    site.start(4, "true").passes()


def test_ringrun_may_lie_elsewhere_on_a_host(ssh):
    odd = "/run/it's a $(folder); *"
    ssh.place[1].path(odd).mkdir()
    ssh.place[1].path(f"{odd}/ringrun").symlink_to(ssh.ringrun)
    options = ssh.place.launch_options(ringrun_path=f"{odd}/ringrun", user="root", ssh_port=22,
                                       hosts=[ssh.place[1]])
    assert ssh.start_command([ssh.ringrun, *options, "hostname"]).passes().lines == ["h2"]


def test_ringrun_is_found_on_the_remote_path_if_it_is_not_where_the_launcher_is(ssh):
    folder = os.path.dirname(ssh.ringrun)
    ssh.place[1].check("sh", "-c", 'mkdir /run/bin && mount --bind "$0" /run/bin && '
                                   'mount -t tmpfs tmpfs "$0"', folder)
    job = ssh.start(2, "hostname")
    assert job.ends_with(127).verdict.startswith("host h2 (rank 1) could not be started: ")
    assert f"no ringrun at {ssh.ringrun} or on the PATH" in job.verdict
    login_script(ssh.place[1], f"PATH=/run/bin:$PATH; export LD_LIBRARY_PATH={folder}/../lib")
    assert ssh.start(2, "hostname").passes().lines == ["h1", "h2"]


def mistype_the_host(cluster):
    cluster[0].set_names({"h1": cluster[0].address, "h3": cluster[2].address})


def forget_the_host_key(cluster):
    known = cluster.folder / "known_hosts"
    known.write_text(known.read_text().replace("*", "h3", 1))


def refuse_the_user(cluster):
    cluster[1].check("mount", "--bind", "/dev/null", cluster.folder / "user_key.pub")


def speak_another_protocol(cluster):
    login_script(cluster[1], "exec < <(sed -u 's/^ringrun-order . [^ ]*/ringrun-order 99 9.0/')")


def hang_in_the_login(cluster):
    login_script(cluster[1], "echo mounting home; cat >/dev/null; exit")


def block_the_way_back(cluster):
    cluster[0].filter(f"ip saddr {cluster[1].address} tcp sport != 22 reject with tcp reset")


@pytest.mark.parametrize("spoil, words", [
    (mistype_the_host, "Could not resolve hostname h2"),
    (forget_the_host_key, "Host key verification failed"),
    (refuse_the_user, "Permission denied"),
    (speak_another_protocol, "with protocol version '99'; install the same release"),
    (block_the_way_back, "cannot reach the launcher (10.77.0.1:"),
])
def test_a_host_that_cannot_start_is_named_and_no_rank_starts(make_site, tmp_path, spoil, words):
    site = make_site("ssh", 3)
    spoil(site.place)
    job = site.start(3, "touch", tmp_path / "started").ends_with(1)
    assert job.verdict.startswith("host h2 (rank 1) could not be started: ssh exited with status")
    assert words in job.verdict.splitlines()[0]
    assert not (tmp_path / "started").exists()
    site.assert_nothing_left()


def test_a_login_that_hangs_is_given_up(ssh):
    hang_in_the_login(ssh.place)
    job = ssh.start_command([ssh.ringrun, "--hosts", "h2", "--start-timeout", "1.5",
                             "--ssh-option", "ConnectTimeout=60", "true"])
    assert job.ends_with(1).verdict.startswith(
        "host h2 (rank 0) could not be started: ssh brought up no daemon in 1.5 s")
    ssh.assert_nothing_left()


def test_ctrl_c_ends_a_start_that_hangs(ssh):
    hang_in_the_login(ssh.place)
    job = ssh.start(2, "true")
    ssh.wait_for_process("cat", host=1)
    job.process.send_signal(signal.SIGINT)
    job.ends_with(130)
    ssh.assert_nothing_left()


def test_no_rank_starts_if_one_host_lacks_the_program(ssh, tmp_path):
    shutil.copy(shutil.which("touch"), ssh.place[0].path("/run/app"))
    job = ssh.start(4, "/run/app", tmp_path / "started").ends_with(127)
    assert job.verdict.startswith("host h2 (ranks 2-3) cannot run '/run/app': there is no such")
    assert not (tmp_path / "started").exists()


def test_a_missing_ssh_is_named(ssh):
    assert "no 'no-ssh'" in ssh.start(2, "--ssh-program", "no-ssh", "true").ends_with(127).verdict


def test_the_job_secret_is_in_no_argument_or_variable(ssh):
    login_script(ssh.place[1], "exec < <(exec tee /run/order)")
    ssh.shell(2, "echo up; exec sleep 999").wait_for("up", 2)
    order = ssh.place[1].path("/run/order")
    wait_until(lambda: order.read_text().count("\n") >= 3, "tee's copy of the order")
    ticket = order.read_text().splitlines()[2].split()[3]
    secret = max(re.findall("[0-9a-f]+", ticket), key=len)[-32:]
    assert len(secret) == 32
    for pid in ssh.processes():
        assert secret not in proc_file(pid, "cmdline") + proc_file(pid, "environ")


def test_a_standing_daemon_serves_several_jobs_at_once(daemons, tmp_path):
    script = "touch $0.$RANK; until [ -e $1.1 ]; do sleep 0.02; done"
    jobs = [daemons.start(2, "sh", "-c", script, *names, cwd=tmp_path) for names in ("ab", "ba")]
    for job in jobs:
        job.passes()
    daemons.assert_nothing_left()


def test_a_standing_daemon_runs_jobs_as_its_own_user(make_site):
    site = make_site(None)
    cluster, pod = site.place, site.place[1]
    cluster.key_file = cluster.folder / "key"
    pod.check(site.ringrun, "daemon", "keygen", cluster.key_file)
    pod.check("install", "-o", "nobody", "-m", "600", cluster.key_file, "/run/key")
    pod.check("sh", "-c", 'mkdir /run/build && mount --bind "$0" /run/build',
              os.path.dirname(os.path.dirname(site.ringrun)))
    pod.serve(["setpriv", "--reuid=nobody", "--regid=nogroup", "--clear-groups",
               "/run/build/bin/ringrun", "daemon", "--listen", f"{pod.address}:7070",
               "--key-file", "/run/key"], "listening on", env={"HOME": "/run/home"})
    job = site.start_command([site.ringrun, *cluster.launch_options(hosts=[pod]), "sh", "-c",
                              "echo $(id -un) $HOME"], cwd="/")
    assert job.passes().lines == ["nobody /run/home"]


def test_a_standing_daemon_can_be_a_containers_first_process(make_site):
    site = make_site(None)
    cluster, pod = site.place, site.place[1]
    cluster.key_file = cluster.folder / "key"
    pod.check(site.ringrun, "daemon", "keygen", cluster.key_file)
    pod.serve(["unshare", "--pid", "--fork", "--mount-proc", site.ringrun, "daemon", "--listen",
               ":7070", "--key-file", cluster.key_file], "listening on")
    command = [site.ringrun, *cluster.launch_options(hosts=[pod]), "sh", "-c"]
    job = site.start_command([*command, "setsid sleep 999 & echo up; wait"]).wait_for("up")
    site.send(site.processes("ringrun-keeper")[0], signal.SIGKILL)  # its daemon becomes an orphan
    job.ends_with(1)
    wait_until(lambda: "ringrun-daemon" not in site.start_command(
        [*command, "cat /proc/[0-9]*/comm | sort | uniq -d; :"]).passes().output, "its reaping")
    assert site.processes("sleep") == []


def test_another_key_starts_nothing(daemons, tmp_path):
    daemons.place[0].check(daemons.ringrun, "daemon", "keygen", tmp_path / "other")
    job = daemons.start_command([daemons.ringrun, "--hostfile", daemons.place.hostfile(),
                                 "--key-file", tmp_path / "other", "touch", tmp_path / "started"])
    assert "no standing daemon took the job" in job.ends_with(1).verdict
    assert not (tmp_path / "started").exists()
    assert all("started a job" not in host.daemon.log.read_text() for host in daemons.place)
    daemons.start(2, "true").passes()


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGKILL])
def test_jobs_end_with_their_standing_daemon(daemons, number):
    job = daemons.shell(2, "setsid sleep 999 & echo up; wait").wait_for("up", 2)
    daemons.place[1].daemon.send_signal(number)
    assert job.ends_with(1).verdict.startswith("host h2 (rank 1) lost ")
    assert daemons.place[1].daemon.wait(60) == (0 if number == signal.SIGTERM else -number)
    daemons.assert_nothing_left()
    assert "refused" in daemons.start(2, "true").ends_with(1).verdict


@pytest.mark.parametrize("text, mode, cause", [
    (None, 0, "cannot read"), ("k" * 64, 0o640, "chmod 600"), ("secret\n", 0o600, "keygen")])
def test_a_standing_daemon_needs_a_private_key(local, tmp_path, text, mode, cause):
    if text:
        (tmp_path / "key").write_text(text)
        (tmp_path / "key").chmod(mode)
    command = [local.ringrun, "daemon", "--listen", "127.0.0.1:0"]
    assert "needs --key-file" in local.start_command(command).ends_with(2).verdict
    job = local.start_command([*command, "--key-file", tmp_path / "key"])
    assert cause in job.ends_with(2).verdict


def test_keygen_makes_private_keys_and_replaces_none(local, tmp_path):
    for name, status in (("a", 0), ("b", 0), ("a", 2)):
        local.start_command([local.ringrun, "daemon", "keygen", tmp_path / name]).ends_with(status)
    assert (tmp_path / "a").stat().st_mode & 0o777 == 0o600
    assert (tmp_path / "a").read_text() != (tmp_path / "b").read_text()


def test_the_systemd_units_command_starts_a_daemon(make_site):
    site = make_site(None, 1)
    unit = (SOURCE_DIR / "configs/ringrun-daemon@.service").read_text()
    settings = dict(line.split("=", 1) for line in unit.splitlines() if re.match(r"\w+=", line))
    command = settings["ExecStart"].replace("/etc/ringrun/%i", "/run/ana")
    site.place[0].check(site.ringrun, "daemon", "keygen", "/run/ana.key")
    site.place[0].serve(["env", settings["Environment"], "sh", "-c", f"exec {command}"],
                        "listening on *:7070",
                        env={"PATH": os.path.dirname(site.ringrun) + ":/usr/bin:/bin"})
