"""Reads what `collectives_check --tell-what-ran` prints."""
import re
from typing import NamedTuple

ONE_HOST_ALGORITHMS = {"one_shot", "sliced", "direct"}


class Way(NamedTuple):
    """How rank 0 ran some calls. `traits` are what may keep an algorithm from serving them."""

    collective: str
    traits: frozenset[str]
    algorithm: str
    transport: str
    protocol: str


def ways_in(printed: str) -> list[Way]:
    ways = [Way(collective, frozenset(traits.split(",")) - {"plain"}, *rest)
            for collective, traits, *rest
            in re.findall(r"^ran (\S+) (\S+) (\S+) (\S+) (\S+)$", printed, re.MULTILINE)]
    assert ways, printed
    return ways


def assert_algorithm_ran(ways: list[Way], algorithm: str, collectives: str,
                         excuses: str = "") -> None:
    """It ran each of the collectives, and all their calls but those with a trait in `excuses`."""
    for collective in collectives.split(","):
        ran = {way.algorithm for way in ways
               if way.collective == collective and way.traits.isdisjoint(excuses.split(","))}
        assert ran == {algorithm}, f"{collective} ran {sorted(ran)}"


def assert_protocol_ran(ways: list[Way], transport: str, protocol: str) -> None:
    assert {way.transport for way in ways} == {transport}
    if protocol == "auto":
        return
    assert ONE_HOST_ALGORITHMS.isdisjoint(way.algorithm for way in ways)
    # A rank that sends no bytes in a call sends none by rendezvous.
    sent = {way.protocol for way in ways if protocol == "eager"
            or (way.collective == "allreduce" and "empty" not in way.traits)}
    assert sent == {protocol}
