"""Times one MPI program on ringrun and on each installed peer, in interleaved rounds."""
import argparse
import contextlib
import json
import math
import operator
import os
import shlex
import statistics
import subprocess
import sys
import time
from collections import defaultdict
from dataclasses import dataclass, field, replace
from pathlib import Path

import checks
import libraries
from cases import CASES, MOST_TIMES_THE_FLOOR, Case, select_cases
from hosts import TwoHosts
from libraries import Library, RunFailed


def quantile(values: list[float], fraction: float) -> float:
    ordered, place = sorted(values), fraction * (len(values) - 1)
    below, above = ordered[math.floor(place)], ordered[math.ceil(place)]
    return below + (above - below) * (place % 1)


@dataclass
class Result:
    case: Case
    # Each round's microseconds, by library and size.
    times: dict[str, dict[int, list[float]]] = field(
        default_factory=lambda: defaultdict(lambda: defaultdict(list)))

    def heading(self) -> str:
        return f"{self.case.title}, {self.case.ranks} ranks, {self.case.transport}"

    def quantiles(self, fraction: float = 0.5) -> dict[str, list[float]]:
        return {name: [quantile(by_size[size], fraction) for size in self.case.sizes]
                for name, by_size in self.times.items()}

    def ratios(self) -> list[float]:
        """The best peer's time over ours at each size; none without a peer. Runs of one round are
        compared, since they mostly find the machine in the same state, and two medians may not."""
        ours = self.times["ringrun"]
        peers = [times for name, times in self.times.items() if name != "ringrun"]
        return [min(statistics.median(map(operator.truediv, peer[size], ours[size]))
                    for peer in peers) for size in self.case.sizes if peers]

    def ratios_of_quantiles(self, fraction: float) -> list[float]:
        peers = self.quantiles(fraction)
        ours = peers.pop("ringrun")
        return [min(theirs) / own for own, theirs in zip(ours, zip(*peers.values()))]


def parse_sizes(text: str) -> tuple[int, ...]:
    units = {"K": 1 << 10, "M": 1 << 20, "G": 1 << 30}
    return tuple(int(item[:-1]) * units[item[-1]] if item[-1:] in units else int(item)
                 for item in text.upper().split(","))


def format_size(size: int) -> str:
    for unit, name in ((1 << 20, "MiB"), (1 << 10, "KiB")):
        if size % unit == 0:
            return f"{size // unit} {name}"
    return f"{size} B"


def print_table(rows: list[list[str]]) -> None:
    widths = [max(map(len, column)) for column in zip(*rows)]
    for first, *rest in rows:
        print("  ".join([first.ljust(widths[0]), *map(str.rjust, rest, widths[1:])]).rstrip())


def parse_options() -> argparse.Namespace:
    parser = argparse.ArgumentParser(prog="scripts/compare", description=__doc__)
    add = parser.add_argument
    add("cases", nargs="*", metavar="CASE", help="by default all; see --list, or give headline")
    add("--list", action="store_true", help="name the cases")
    add("--build", type=Path, metavar="DIR", help="a finished build; by default, build/release")
    add("--peers", default=",".join(libraries.PEER_KEYS), metavar="LIST",
        help="some of %(default)s, or none")
    add("--rounds", type=int, default=7, metavar="N", help="default %(default)s")
    add("--time", type=float, default=0.015, metavar="SECONDS",
        help="for one size in one round; default %(default)s")
    add("--sizes", type=parse_sizes, metavar="LIST", help="such as 8,16K,4M, for the case's own")
    add("--ranks", type=int, metavar="N", help="in place of the case's own")
    add("--ringrun-options", type=shlex.split, default=[], metavar="TEXT",
        help="as in --ringrun-options='--algorithm ring'")
    add("--output", type=Path, metavar="DIR",
        help="for the plots and results.json; by default compare/ in the build")
    options = parser.parse_args()
    named = bool(options.cases)
    try:
        options.cases = select_cases(options.cases)
    except ValueError as error:
        parser.error(str(error))
    if os.geteuid() != 0 and not options.list:
        local = [case for case in options.cases if case.transport != "hosts"]
        if named and not local:
            parser.error("the hosts- cases need root, to make network namespaces")
        if local != options.cases:
            print("the hosts- cases are left out, since they need root", file=sys.stderr)
        options.cases = local
    options.peers = [] if options.peers == "none" else options.peers.split(",")
    if not set(options.peers) <= set(libraries.PEER_KEYS):
        parser.error(f"--peers takes {', '.join(libraries.PEER_KEYS)} or none")
    if min(options.rounds, *(options.sizes or [1])) < 1:
        parser.error("--rounds and --sizes take numbers from 1 up")
    if options.sizes or options.ranks:
        options.cases = [replace(case, sizes=options.sizes or case.sizes, targets=None,
                                 ranks=options.ranks or case.ranks) for case in options.cases]
    return options


def prepare_build(build_dir: Path | None) -> Path:
    if build_dir is None:
        build_dir = libraries.SOURCE_DIR / "build/release"
        targets = ["ringrun", "ringrun_cli", "ringrun_mpi", "plot_lines"]
        for step in (["--preset", "release"], ["--build", str(build_dir), "--target", *targets]):
            subprocess.check_call(["cmake", *step], cwd=libraries.SOURCE_DIR, stdout=sys.stderr)
    if "CMAKE_BUILD_TYPE:STRING=Rel" not in (build_dir / "CMakeCache.txt").read_text():
        print(f"warning: {build_dir} is not an optimised build", file=sys.stderr)
    return build_dir.resolve()


@dataclass
class Job:
    """One library's launch, which measures cases that share their ranks and transport."""
    library: Library
    start: list[str]  # up to the program's arguments
    results: list[Result]

    def run(self, seconds: float) -> None:
        cases = [result.case for result in self.results]
        if cases[0].test == "launch":
            began = time.perf_counter()
            libraries.output_of([*self.start, "once"])
            figures = [(time.perf_counter() - began) * 1e6] * len(cases[0].sizes)
        else:
            printed = libraries.output_of([*self.start, *self.arguments(cases, seconds)])
            tests = tuple(f"{case.test} " for case in cases)
            figures = [float(line.split()[2]) for line in printed.splitlines()
                       if line.startswith(tests)]
        points = [(result, size) for result in self.results for size in result.case.sizes]
        for (result, size), figure in zip(points, figures, strict=True):
            result.times[self.library.name][size].append(figure)

    def arguments(self, cases: list[Case], seconds: float) -> list[str]:
        if self.library.key == "floor":
            return [str(size) for size in cases[0].sizes]
        words = []
        for case in cases:
            words += [case.test, ",".join(map(str, case.sizes)), str(seconds)]
            words += [case.buffers, "+"] if case.program == "collbench" else ["+"]
        return words[:-1]


def prepare_job(library: Library, results: list[Result], folder: Path, bed: TwoHosts | None) -> Job:
    case = results[0].case
    program = library.build(folder, "floor" if library.key == "floor" else case.program)
    start = [*library.launcher(case.ranks, case.transport), program]
    if bed and case.transport == "hosts":
        start = [*bed.entry, *start]
        checks.check_paths(library, start, case.ranks, bed)
    checks.check_component(library, start, [result.case for result in results])
    return Job(library, start, results)


def measure(contenders: list[Library], folder: Path, bed: TwoHosts | None,
            options: argparse.Namespace) -> list[Result]:
    results = [Result(case) for case in options.cases]
    groups: dict[tuple[int, str, str], list[Result]] = defaultdict(list)
    for result in results:
        case = result.case
        runs_alone = case.test == "launch" or case.program != "collbench" or case.repeats > 1
        groups[case.ranks, case.transport, case.name if runs_alone else ""].append(result)
    rivals = [[prepare_job(library, own, folder, bed) for library in contenders
               if (own := [result for result in group if library.runs(result.case)])]
              for group in groups.values()]

    start = time.monotonic()
    for round_index in range(options.rounds):
        for jobs in rivals:
            # A different library goes first each time.
            turn = round_index % len(jobs)
            for job in (jobs[turn:] + jobs[:turn]) * jobs[0].results[0].case.repeats:
                job.run(options.time)
        print(f"round {round_index + 1} of {options.rounds} ended after "
              f"{time.monotonic() - start:.0f} s", file=sys.stderr)
    return results


def print_result(result: Result) -> None:
    print(f"\n{result.case.name}: {result.heading()}; median microseconds")
    medians = result.quantiles()
    ratios = [f"{ratio:.2f}x" for ratio in result.ratios()] or ["-"] * len(result.case.sizes)
    rows = [["size", *medians, "lead"]]
    for size, times, ratio in zip(result.case.sizes, zip(*medians.values()), ratios):
        rows.append([format_size(size), *(f"{us:.{3 if us < 10 else 1}f}" for us in times), ratio])
    print_table(rows)


def print_summary(results: list[Result]) -> None:
    rows = [["case", "mean", "worst", "at", "quick rounds", "slow rounds", "targets", ""]]
    for result in results:
        if not (ratios := result.ratios()) or result.case.name == "floor":
            continue
        mean, worst = statistics.geometric_mean(ratios), min(ratios)
        verdict = ["-", ""]
        if targets := result.case.targets:
            verdict = [f"{targets[0]:g}x, {targets[1]:g}x",
                       "met" if mean >= targets[0] and worst >= targets[1] else "MISSED"]
        quartiles = [f"{statistics.geometric_mean(result.ratios_of_quantiles(at)):.2f}x"
                     for at in (0.25, 0.75)]
        rows.append([result.case.name, f"{mean:.2f}x", f"{worst:.2f}x",
                     format_size(result.case.sizes[ratios.index(worst)]), *quartiles, *verdict])
    for group in ("hosts-", "mpi-"):
        if pooled := [ratio for result in results if result.case.name.startswith(group)
                      for ratio in result.ratios()]:
            rows.append([f"all {group} points", f"{statistics.geometric_mean(pooled):.2f}x",
                         f"{min(pooled):.2f}x", *["-"] * 4, ""])
    if len(rows) > 1:
        print(f"\nThe best peer's time over ringrun's, on {libraries.CORES} CPUs")
        print_table(rows)


def print_floor(result: Result) -> None:
    ours, floor = result.times["ringrun"], result.times[libraries.floor().name]
    for size in result.case.sizes:
        ratios = [own / least for own, least in zip(ours[size], floor[size], strict=True)]
        median = statistics.median(ratios)
        print(f"\nAt {format_size(size)} ringrun takes {median:.2f} times as long as bare loops "
              f"(quartiles {quantile(ratios, 0.25):.2f} and {quantile(ratios, 0.75):.2f}); target "
              f"{MOST_TIMES_THE_FLOOR:g}: {'met' if median <= MOST_TIMES_THE_FLOOR else 'MISSED'}")


def save(results: list[Result], build_dir: Path, folder: Path, rounds: int) -> None:
    document = {"version": 1, "cpus": libraries.CORES, "cases": [
        {**vars(result.case), "times_us": result.times, "ratios": result.ratios()}
        for result in results]}
    (folder / "results.json").write_text(json.dumps(document, indent=1) + "\n")
    for result in (result for result in results if len(result.case.sizes) > 1):
        lines = [f"{name}\t{size}\t{median}\n" for name, medians in result.quantiles().items()
                 for size, median in zip(result.case.sizes, medians)]
        subtitle = f"FP64 on {libraries.CORES} CPUs; median of {rounds} rounds; lower is better"
        subprocess.run([build_dir / "tools/plot_lines", folder / f"{result.case.name}.svg",
                        result.heading(), subtitle], input="".join(lines), text=True, check=True)
    print(f"\nThe plots and results.json are in {folder}")


def main() -> None:
    options = parse_options()
    if options.list:
        for case in CASES:
            print(f"{case.name:22} {Result(case).heading()}")
        return
    build_dir = prepare_build(options.build)
    folder = options.output or build_dir / "compare"
    for needed in (folder, build_dir / "compare"):
        needed.mkdir(parents=True, exist_ok=True)
    contenders = [libraries.ringrun(build_dir, options.ringrun_options), libraries.floor()]
    for key in options.peers:
        if peer := libraries.find_peer(key):
            contenders.append(peer)
        else:
            print(f"{key} is left out; to add it: {libraries.how_to_install(key)}", file=sys.stderr)

    needs_hosts = any(case.transport == "hosts" for case in options.cases)
    with contextlib.ExitStack() as stack:
        bed = stack.enter_context(TwoHosts()) if needs_hosts else None
        results = measure(contenders, build_dir / "compare", bed, options)
    for result in results:
        print_result(result)
    print_summary(results)
    for result in (result for result in results if libraries.floor().name in result.times):
        print_floor(result)
    save(results, build_dir, folder, options.rounds)


if __name__ == "__main__":
    try:
        main()
    except (RunFailed, OSError, subprocess.CalledProcessError) as failure:
        sys.exit(f"scripts/compare: {failure}")
    except KeyboardInterrupt:
        sys.exit(130)
