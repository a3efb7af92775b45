"""A real Slurm on a Cluster. Its nodes are n1, n2, ..., names that do not resolve.

    with Cluster(2) as cluster:
        slurm = Slurm(cluster)
        slurm.run(["srun", "--mpi=pmi2", "-N2", "-n4", program])
        slurm.run(["salloc", "-N2", "-n4", ringrun, program])
"""
import os

from .cluster import wait_until

CONFIG = """
ClusterName=test
SlurmctldHost={controller.name}({controller.address})
SlurmUser=root
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir={folder}/spool-%n
SlurmctldPidFile={folder}/slurmctld.pid
SlurmdPidFile={folder}/slurmd-%n.pid
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
ReturnToService=2
MailProg=/bin/true
PartitionName=all Nodes=ALL Default=YES State=UP
"""
PROGRAMS = ("munged", "slurmctld", "slurmd", "srun", "salloc", "sinfo")


class Slurm:
    """The first host is also the controller, and commands run there. It ends with the cluster."""

    def __init__(self, cluster, cpus_per_node=4):
        self.cluster = cluster
        folder = cluster.folder
        nodes = {f"n{number}": host for number, host in enumerate(cluster, 1)}
        (folder / "slurm.conf").write_text(
            CONFIG.format(folder=folder, controller=cluster[0]) + "".join(
                f"NodeName={name} NodeHostname={host.name} NodeAddr={host.address} "
                f"CPUs={cpus_per_node}\n" for name, host in nodes.items()))
        (folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\nCgroupAutomount=no\n")
        (folder / "munge.key").touch(0o600)
        (folder / "munge.key").write_bytes(os.urandom(128))
        self.environment = {"SLURM_CONF": str(folder / "slurm.conf")}

        cluster[0].serve(["munged", "--foreground", "--force", *(
            f"--{option}={folder}/munge.{ending}" for option, ending in (
                ("key-file", "key"), ("socket", "socket"), ("pid-file", "pid"),
                ("seed-file", "seed")))], "work thread")
        cluster[0].serve(["slurmctld", "-D", "-i"], "Running as primary", env=self.environment)
        for name, host in nodes.items():
            host.serve(["slurmd", "-D", "-N", name], env=self.environment)
        self.wait_until_idle()
        cluster[0].residents.update(cluster[0].processes())  # slurmctld has a helper

    def wait_until_idle(self):
        idle = ["idle"] * len(self.cluster)
        wait_until(lambda: self.run(["sinfo", "-hNo", "%t"]).stdout.split() == idle, "idle nodes")

    def run(self, words, env=None, **options):
        return self.cluster[0].run(words, env={**self.environment, **(env or {})}, **options)

    def popen(self, words, env=None, **options):
        return self.cluster[0].popen(words, env={**self.environment, **(env or {})}, **options)
