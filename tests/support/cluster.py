"""Several hosts on one machine: network namespaces on a bridge, with no route out. Needs root.

    with Cluster(3) as cluster:                    # h1, h2 and h3
        cluster.start_sshd()                       # or cluster.start_daemons(ringrun)
        cluster[1].shape("1gbit")
        done = cluster.launch([ringrun], ["-np", "6", "hostname"], slots=2)

Each host has its own name, network, /etc/hosts, /dev/shm and /run. All share the disk and the
process table, so a process id means the same everywhere. The namespaces have no names and last as
long as their processes, which a janitor ends even if the caller is killed.
This file needs no pytest, so benchmark scripts can import it. A test calls need_root() first.
"""
import json
import os
import select
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from pathlib import Path

DAEMON_PORT = 7070
SYSTEM_PATH = "/usr/sbin:/usr/bin:/sbin:/bin"
# A job that the caller runs in must not leak into the cluster's.
FOREIGN_PREFIXES = ("SLURM", "PMI_", "PMIX_", "SSH_", "PBS_", "LSB_", "PE_HOSTFILE", "HYDRA_",
                    "I_MPI_", "OMPI_", "PRTE_", "MPIEXEC_")

HOST_SETUP = """
set -e
name=$1 folder=$2
echo "$name" >/proc/sys/kernel/hostname
mount -t tmpfs tmpfs /dev/shm
mount -t tmpfs -o mode=755 tmpfs /run
mkdir -m 755 /run/sshd /run/home
mkdir -m 1777 /run/tmp
mount -t sysfs sysfs /run/sshd
mount --bind /run/sshd/class/net /sys/class/net
mount --bind /run/sshd/devices/virtual/net /sys/devices/virtual/net
umount /run/sshd
mount --bind "$folder/$name.hosts" /etc/hosts
mount --bind "$folder/nsswitch.conf" /etc/nsswitch.conf
if [ -e /etc/ssh/ssh_config ]; then mount --bind "$folder/ssh_config" /etc/ssh/ssh_config; fi
if [ -d ~root/.ssh ]; then mount -t tmpfs tmpfs ~root/.ssh; fi
"""

# The default key exchange would be most of a login's cost.
SSH_CONFIG = """
IdentityFile /run/home/id_ed25519
IdentitiesOnly yes
UserKnownHostsFile {folder}/known_hosts
GlobalKnownHostsFile /dev/null
UpdateHostKeys no
KexAlgorithms curve25519-sha256
"""

SSHD_CONFIG = """
HostKey {folder}/host_key
AuthorizedKeysFile {folder}/user_key.pub
PidFile none
UsePAM no
StrictModes no
PermitUserRC no
PasswordAuthentication no
KbdInteractiveAuthentication no
MaxStartups 100
SetEnv HOME=/run/home TMPDIR=/run/tmp
"""


def wait_until(condition, what, seconds=60):
    """Returns the condition's first true value."""
    deadline = time.monotonic() + seconds
    pause = 0.002
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"waited {seconds} s for {what}")
        time.sleep(pause)
        pause = min(pause * 1.5, 0.1)
    return value


def _network_of(pid):
    try:
        return os.readlink(f"/proc/{pid}/ns/net")
    except OSError:
        return None  # it has ended


def _members(networks):
    pids = [int(name) for name in os.listdir("/proc") if name.isdigit()]
    return [pid for pid in pids if _network_of(pid) in networks]


def _tool(name):
    return shutil.which(name, path=SYSTEM_PATH) or name


class Namespace:
    """A place to run commands. Its network starts with nothing but loopback."""

    def __init__(self, cluster, setup="", arguments=()):
        self.cluster = cluster
        self._holder = subprocess.Popen(
            [_tool("unshare"), "--net", "--uts", "--ipc", "--mount", "--propagation", "private",
             "sh", "-c", f"{setup}\necho ready; exec cat", "sh", *map(str, arguments)],
            stdin=subprocess.PIPE, stdout=subprocess.PIPE, env={"PATH": SYSTEM_PATH},
            start_new_session=True)
        cluster._children.append(self._holder)
        self.pid = self._holder.pid
        if self._holder.stdout.readline() != b"ready\n":
            raise RuntimeError("cannot make namespaces; that needs root")
        self._network = _network_of(self.pid)
        cluster._tell_janitor(self.pid)
        self.residents = {self.pid}  # what processes() leaves out

    def command(self, words, cwd=None):
        """The words that run `words` here, as the same process."""
        return [_tool("nsenter"), "--target", str(self.pid), "--net", "--uts", "--ipc", "--mount",
                _tool("env"), "--chdir", str(cwd or os.getcwd()), *map(str, words)]

    def _options(self, options):
        inherited = {name: value for name, value in os.environ.items()
                     if not name.startswith(FOREIGN_PREFIXES)}
        inherited.update(TMPDIR="/run/tmp", PATH=f"{os.environ['PATH']}:{SYSTEM_PATH}")
        defaults = {"text": True} if "input" in options else {"text": True,
                                                              "stdin": subprocess.DEVNULL}
        return {**defaults, **options, "env": {**inherited, **(options.get("env") or {})}}

    def run(self, words, cwd=None, **options):
        """As subprocess.run, with text captured. `env` adds to the environment."""
        options = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "timeout": 120, **options}
        return subprocess.run(self.command(words, cwd), **self._options(options))

    def popen(self, words, cwd=None, **options):
        """As subprocess.Popen, with text. The process ends with the cluster at the latest."""
        process = subprocess.Popen(self.command(words, cwd), **self._options(options))
        self.cluster._children.append(process)
        return process

    def check(self, *words, **options):
        """Runs a command that must succeed, and returns its output."""
        done = self.run(words, **options)
        if done.returncode != 0:
            raise RuntimeError(f"{words} failed: {done.stderr}")
        return done.stdout

    def ip(self, *lines):
        self.check("ip", "-batch", "-", input="\n".join(lines) + "\n")

    def serve(self, words, ready_text="", **options):
        """Starts a server, and waits until it has printed `ready_text`. Its `log` is a Path."""
        log = self.cluster.folder / f"service-{len(self.cluster._children)}.log"
        with log.open("w") as output:
            server = self.popen(words, stdout=output, stderr=output, start_new_session=True,
                                **options)
        server.log = log
        self.residents.add(server.pid)
        wait_until(lambda: ready_text in log.read_text() or server.poll() is not None, words[0])
        if server.poll() is not None:
            raise RuntimeError(f"{words[0]} ended: {log.read_text()}")
        return server

    def path(self, path):
        """Where the caller finds one of this host's own files."""
        return Path(f"/proc/{self.pid}/root{path}")

    def processes(self):
        """The ids of the live processes here, but for the servers of serve()."""
        return [pid for pid in _members({self._network}) if pid not in self.residents]


class Host(Namespace):
    """Its link is eth0, with `address` (IPv4) and, if the cluster has IPv6, `address6`."""

    def __init__(self, cluster, number):
        self.name = f"h{number}"
        self.address = f"10.77.0.{number}"
        self.address6 = f"fd77::{number}"
        self.port = f"port{number}"  # the other end of eth0, in cluster.switch
        self.daemon = None
        (cluster.folder / f"{self.name}.hosts").touch()
        super().__init__(cluster, HOST_SETUP, [self.name, cluster.folder])

    def set_names(self, names):
        """Replaces /etc/hosts with {name: address}. There is no other name service."""
        lines = ["127.0.0.1 localhost", *(f"{address} {name}" for name, address in names.items())]
        (self.cluster.folder / f"{self.name}.hosts").write_text("\n".join(lines) + "\n")

    def shape(self, rate, burst="256kb", latency="10ms", inbound=False):
        """Limits what this host sends, or else receives, to a rate such as "1gbit". None lifts."""
        place, device = (self.cluster.switch, self.port) if inbound else (self, "eth0")
        if rate is None:
            place.run(["tc", "qdisc", "del", "dev", device, "root"])
        else:
            place.check("tc", "qdisc", "replace", "dev", device, "root", "tbf", "rate", rate,
                        "burst", burst, "latency", latency)

    def set_mtu(self, mtu_bytes, switch_port=False):
        """Sets eth0's MTU. That of the switch's port instead makes larger frames vanish."""
        place, device = (self.cluster.switch, self.port) if switch_port else (self, "eth0")
        place.ip(f"link set dev {device} mtu {mtu_bytes}")

    def filter(self, *rules):
        """Replaces the nftables rules for what arrives on eth0, such as "udp dport 4791 drop"."""
        self.check("nft", "-f", "-", input="\n".join([
            "table inet cluster", "delete table inet cluster", "table inet cluster {",
            "chain arriving {", "type filter hook input priority 0;",
            'iifname != "eth0" accept', *rules, "}", "}", ""]))

    def lose(self, percent):
        """Drops this share of arriving packets, at random."""
        self.filter(f"numgen random mod 10000 < {round(percent * 100)} drop")

    def cut(self):
        """The host vanishes, with no reset and with its own link still up."""
        self.cluster.switch.ip(f"link set dev {self.port} nomaster")

    def mend(self):
        self.cluster.switch.ip(f"link set dev {self.port} master bridge0")

    def files_left(self):
        """What is in /dev/shm and in the temporary folder."""
        return [*self.path("/dev/shm").iterdir(), *self.path("/run/tmp").iterdir()]


class Cluster:
    """A sequence of hosts. The first runs the launcher, and it alone holds an ssh key."""

    def __init__(self, size, ipv4=True, ipv6=False, mtu_bytes=1500):
        self.folder = Path(tempfile.mkdtemp(prefix="ringrun-cluster-"))
        self.folder.chmod(0o755)
        self.key_file = None
        self._children = []
        self._janitor = subprocess.Popen(
            [sys.executable, "-BIS", __file__, str(self.folder)], stdin=subprocess.PIPE,
            stdout=subprocess.PIPE, text=True, start_new_session=True)
        try:
            (self.folder / "nsswitch.conf").write_text(
                "passwd: files\ngroup: files\nshadow: files\nhosts: files\n")
            (self.folder / "ssh_config").write_text(SSH_CONFIG.format(folder=self.folder))
            self.switch = Namespace(self)
            self.hosts = [Host(self, number) for number in range(1, size + 1)]
            self._wire(ipv4, ipv6, mtu_bytes)
        except BaseException:
            self.close()
            raise

    def _tell_janitor(self, pid):
        print(pid, file=self._janitor.stdin, flush=True)
        if self._janitor.stdout.readline() != "held\n":
            raise RuntimeError("the janitor refused a namespace")

    def _wire(self, ipv4, ipv6, mtu_bytes):
        lines = ["link add name bridge0 type bridge mcast_snooping 0", "link set dev bridge0 up"]
        for host in self:
            lines += [f"link add name {host.port} mtu {mtu_bytes} type veth "
                      f"peer name eth0 mtu {mtu_bytes} netns {host.pid}",
                      f"link set dev {host.port} master bridge0 up"]
        self.switch.ip(*lines)
        names = {host.name: host.address if ipv4 else host.address6 for host in self}
        for host in self:
            host.set_names(names)
            if not ipv6:
                host.check("sh", "-c", "f=/proc/sys/net/ipv6/conf/all/disable_ipv6; "
                                       "[ ! -e $f ] || echo 1 >$f")
            host.ip("link set dev lo up", "link set dev eth0 up",
                    *[f"address add {host.address}/24 dev eth0"] * ipv4,
                    *[f"address add {host.address6}/64 dev eth0 nodad"] * ipv6)
        # The kernel may take a second to see that a link has a carrier, unless it is asked.
        wait_until(lambda: all("state UP" in place.check("ip", "link", "show", "dev", device)
                               for host in self
                               for place, device in ((host, "eth0"), (self.switch, host.port))),
                   "the links")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def __getitem__(self, index):
        return self.hosts[index]

    def __len__(self):
        return len(self.hosts)

    def start_sshd(self):
        """A real sshd on every host. Plain `ssh h2` then works on the first."""
        for name in ("host_key", "user_key"):
            subprocess.run(["ssh-keygen", "-q", "-t", "ed25519", "-N", "", "-f",
                            self.folder / name], check=True)
        shutil.copy(self.folder / "user_key", self[0].path("/run/home/id_ed25519"))
        (self.folder / "known_hosts").write_text("* " + (self.folder / "host_key.pub").read_text())
        (self.folder / "sshd_config").write_text(SSHD_CONFIG.format(folder=self.folder))
        for host in self:
            host.serve([_tool("sshd"), "-D", "-e", "-f", self.folder / "sshd_config"],
                       "Server listening")
        return self

    def start_daemons(self, ringrun):
        """A standing daemon on every host, which starts jobs faster than sshd."""
        self.key_file = self.folder / "daemon.key"
        self[0].check(ringrun, "daemon", "keygen", self.key_file)
        for host in self:
            host.daemon = host.serve([ringrun, "daemon", "--listen", f":{DAEMON_PORT}",
                                      "--key-file", self.key_file], "listening on")
        return self

    def hostfile(self, slots=1, hosts=None, **fields):
        """Writes a JSON hostfile, with `fields` in every entry, and returns its path."""
        if self.key_file:
            fields = {"daemon_port": DAEMON_PORT, **fields}
        entries = [{"host": host.name, "slots": slots, **fields} for host in hosts or self]
        with tempfile.NamedTemporaryFile("w", dir=self.folder, suffix=".json", delete=False) as to:
            json.dump({"hosts": entries}, to)
        return to.name

    def launch_options(self, slots=1, hosts=None, **fields):
        """--hostfile, and --key-file where there are standing daemons."""
        key = ["--key-file", str(self.key_file)] if self.key_file else []
        return ["--hostfile", self.hostfile(slots, hosts, **fields), *key]

    def launch(self, mode, arguments=(), slots=1, hosts=None, **options):
        """Runs `mode`, such as [ringrun] or [ringrun, "doctor"], on the first host, for all."""
        return self[0].run([*mode, *self.launch_options(slots, hosts), *arguments], **options)

    def processes(self):
        members = _members({host._network for host in self})
        return [pid for host in self for pid in members
                if pid not in host.residents and _network_of(pid) == host._network]

    def close(self):
        if self._janitor.returncode is None:
            self._janitor.communicate()
        for child in self._children:
            child.kill()
            child.wait()
            for stream in (child.stdin, child.stdout, child.stderr):
                if stream:
                    stream.close()
        self._children = []


def _janitor(folder):
    """When its input ends, kills what lives in the namespaces that it was told of.

    Only the cluster's own commands can be in them: they are new, and have no name to be found by.
    """
    held = {}  # open, so that no later namespace can take one's number
    for line in sys.stdin:
        descriptor = os.open(f"/proc/{int(line)}/ns/net", os.O_RDONLY)
        network = os.readlink(f"/proc/self/fd/{descriptor}")
        if network == _network_of("self"):
            break
        held[network] = descriptor
        print("held", flush=True)
    while members := _members(held):
        for pid in members:
            try:
                process = os.pidfd_open(pid)
            except ProcessLookupError:
                continue
            try:
                if _network_of(pid) in held:
                    signal.pidfd_send_signal(process, signal.SIGKILL)
                    select.select([process], [], [], 1)
            except ProcessLookupError:
                pass
            os.close(process)
    shutil.rmtree(folder, ignore_errors=True)


if __name__ == "__main__":
    _janitor(sys.argv[1])
