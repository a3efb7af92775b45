"""`ringrun verify` and `ringrun synth` as a user meets them."""
import json
import os
import pty
import signal
import subprocess
from xml.etree import ElementTree

import pytest

from support.jobs import output_of, run
from support.needs import SOURCE_DIR

SAMPLE = SOURCE_DIR / "configs/schedules/allreduce-3.xml"
TOPOLOGIES = SOURCE_DIR / "configs/topologies"


def request(topology="dgx1", collective="allgather", size="1M"):
    return ["synth", "--topology", TOPOLOGIES / f"{topology}.json", "--collective", collective,
            "--size", size]


def test_a_right_schedule(ringrun):
    assert "is valid" in output_of(ringrun, "verify", "--verbose", "-np", 3, SAMPLE)
    report = json.loads(output_of(ringrun, "verify", "--json", SAMPLE))
    assert (report["valid"], report["problems"], report["ranks"]) == (True, [], 3)


def test_a_wrong_schedule(ringrun, tmp_path):
    wrong = tmp_path / "wrong.xml"
    wrong.write_text(SAMPLE.read_text().replace('srcbuf="s" srcoff="1"', 'srcbuf="s" srcoff="2"'))
    done = run(ringrun, "verify", wrong)
    assert done.returncode == 1
    assert "rank 0, thread block 3, step 1: uses chunk 2 of the scratch" in done.stdout
    done = run(ringrun, "verify", wrong, "--json")
    report = json.loads(done.stdout)
    assert (done.returncode, report["valid"]) == (1, False)
    assert [(each["rank"], each["thread_block"], each["step"])
            for each in report["problems"]] == [(0, 3, 1)]


@pytest.mark.parametrize("words, message", [
    (["verify", "absent.xml"], "absent.xml"),
    (["verify", TOPOLOGIES / "dgx1.json"], "not well-formed XML"),
    (["verify", "-np", "4", SAMPLE], 'ngpus="3", not 4'),
    (request()[:-2], "--size is missing"),
    (request("absent"), "absent.json"),
    (request(collective="barrier"), "allgather"),
    ([*request(), "-np", "4"], "has 8 ranks, not 4"),
    ([*request(), "--root", "1"], "has no root"),
    ([*request(collective="bcast"), "--root", "8"], "the root is 8"),
    ([*request("h800-64"), "-o", "absent/out.xml"], "absent/out.xml"),
])
def test_bad_usage(ringrun, tmp_path, words, message):
    done = run(ringrun, *words, "--json", cwd=tmp_path)
    assert done.returncode == 2
    assert message in done.stderr
    assert message in json.loads(done.stdout)["error"]


def test_an_oversized_file_is_refused_unread(ringrun, tmp_path):
    with open(tmp_path / "huge.xml", "wb") as sparse:
        sparse.truncate((1 << 30) + 1)
    done = run(ringrun, "verify", tmp_path / "huge.xml")
    assert done.returncode == 2
    assert "1 GiB" in done.stderr


@pytest.mark.parametrize("collective",
                         ["allgather", "reduce_scatter", "allreduce", "alltoall", "bcast"])
def test_the_same_input_gives_the_same_right_schedule(ringrun, tmp_path, collective):
    for name in ("first.xml", "second.xml"):
        report = json.loads(output_of(ringrun, *request(collective=collective), "--json",
                                      "-o", tmp_path / name))
        assert report["lower_bound_us"] <= report["predicted_us"] < report["ring_us"]
        assert report["synthesis_seconds"] > 0
        assert not report["time_limit_reached"]
    assert (tmp_path / "first.xml").read_bytes() == (tmp_path / "second.xml").read_bytes()
    verified = json.loads(output_of(ringrun, "verify", "--json", tmp_path / "first.xml"))
    assert verified["collective"] == collective


def test_a_search_that_is_cut_short_still_gives_a_schedule(ringrun, tmp_path):
    report = json.loads(output_of(ringrun, *request("clos-32"), "--time-limit", "0.000001",
                                  "--json", "-o", tmp_path / "out.xml"))
    assert report["time_limit_reached"]
    output_of(ringrun, "verify", tmp_path / "out.xml")


def test_a_mesh_of_odd_size_has_no_ring(ringrun):
    assert json.loads(output_of(ringrun, *request("mesh-5x5", size="1K"),
                                "--json"))["ring_us"] is None


def test_table_and_plot(ringrun, tmp_path):
    printed = output_of(ringrun, *request("two-racks", size="32M"), "--plot", tmp_path / "use.svg")
    for row in ("predicted", "lower bound", "best ring", "synthesis time", "limits of RCCL"):
        assert row in printed
    assert "rack0 to rack1" in "".join(ElementTree.parse(tmp_path / "use.svg").getroot().itertext())


def test_progress_shows_on_a_terminal(ringrun):
    ours, theirs = pty.openpty()
    words = ["setsid", "--ctty", "--wait", ringrun, *map(str, request(size="1K"))]
    subprocess.run(words, stdin=theirs, stdout=subprocess.DEVNULL, stderr=theirs, check=True,
                   timeout=120)
    os.write(theirs, b".")
    shown = os.read(ours, 4096)
    os.close(ours)
    os.close(theirs)
    assert b"finding symmetries" in shown


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGTERM])
@pytest.mark.parametrize("words", ["verify", "synth --collective allgather --size 1M --topology"])
def test_an_interrupted_mode_still_prints_its_document(ringrun, tmp_path, words, number):
    pipe = tmp_path / "slow"
    os.mkfifo(pipe)
    command = ["env", "--default-signal", ringrun, *words.split(), pipe, "--json"]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as mode, open(pipe, "w"):
        mode.send_signal(number)  # it is now reading
        printed, _ = mode.communicate(timeout=60)
    assert json.loads(printed) == {"error": "interrupted", "exit_status": 128 + number}
    assert mode.returncode == -number
