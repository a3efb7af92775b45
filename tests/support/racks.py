"""Rewires a Cluster as racks on shaped links. Benchmark scripts import it too."""
import random


def _shape(place, device, mbit, burst, latency):
    place.check("tc", "qdisc", "replace", "dev", device, "root", "tbf", "rate", f"{mbit}mbit",
                "burst", burst, "latency", latency)


def wire_racks(cluster, racks, host_mbit, seed=None, burst="8kb", uplink_burst=None,
               latency="20ms"):
    """Gives each rack a bridge, which reaches the others through the cluster's own.

    `racks` are pairs of a size and the uplink's Mbit/s, or None for no limit. With a `seed` the
    hosts are dealt to them at random, so that neither names nor addresses tell. Returns each
    rack's hosts.
    """
    hosts = list(cluster)
    if seed is not None:
        random.Random(seed).shuffle(hosts)
    members = []
    for number, (size, uplink_mbit) in enumerate(racks):
        members.append(hosts[:size])
        hosts = hosts[size:]
        rack, up, down = f"rack{number}", f"up{number}", f"down{number}"
        cluster.switch.ip(f"link add name {rack} up type bridge mcast_snooping 0",
                          f"link add name {up} type veth peer name {down}",
                          f"link set dev {up} master {rack} up",
                          f"link set dev {down} master bridge0 up",
                          *(f"link set dev {host.port} master {rack}" for host in members[-1]))
        for device in (up, down) if uplink_mbit else ():
            _shape(cluster.switch, device, uplink_mbit, uplink_burst or burst, latency)
    for host in cluster:
        _shape(host, "eth0", host_mbit, burst, latency)
        _shape(cluster.switch, host.port, host_mbit, burst, latency)
    # Asking makes the kernel see the new links' carriers at once.
    cluster.switch.ip(*(f"link show dev {end}{number}" for number in range(len(racks))
                        for end in ("up", "down")))
    return members
