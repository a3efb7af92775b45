"""Runs a command whose outcome a test then examines."""
import subprocess


def run(*words, **options):
    options = {"stdin": subprocess.DEVNULL, "timeout": 300, **options}
    return subprocess.run([str(word) for word in words], capture_output=True, text=True, **options)


def output_of(*words, **options):
    """The standard output of a command that must succeed."""
    done = run(*words, **options)
    assert done.returncode == 0, f"{' '.join(done.args)}\n{done.stdout[-3000:]}{done.stderr}"
    return done.stdout
