"""Finding the driver."""
import os

from support.jobs import output_of


def test_only_a_process_with_the_driver_asks_about_pointers(program, gpu_env):
    output = output_of(program("late_driver"), "libBrokenLocale.so.1", env=os.environ | gpu_env)
    assert output.splitlines() == [
        "at the start: host, does not ask", "with a library: host, does not ask", "unloaded: 1",
        "without it: host, does not ask", "with the driver: host, asks",
        "once it has started: device, asks"]
