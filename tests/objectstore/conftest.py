import itertools
import os

import pytest

from support.needs import need
from support.store import Server

os.environ["AWS_EC2_METADATA_DISABLED"] = "true"
for name in ("AWS_PROFILE", "AWS_DEFAULT_PROFILE"):
    os.environ.pop(name, None)

bucket_numbers = itertools.count()


@pytest.fixture(scope="session")
def server(ringrun, tmp_path_factory):
    """Shared by the tests, each of which has its own bucket."""
    try:
        import boto3  # noqa: F401
    except ImportError:
        need(False, "python3-boto3 is not installed; run scripts/install-deps --test")
    with Server(ringrun, tmp_path_factory.mktemp("store") / "root", "--verbose") as running:
        yield running


@pytest.fixture(scope="session")
def s3(server):
    return server.boto3()


@pytest.fixture
def bucket(server):
    name = f"bucket-{next(bucket_numbers)}"
    (server.root / name).mkdir()
    return name


@pytest.fixture
def folder(server, bucket):
    return server.root / bucket


@pytest.fixture
def root(server, tmp_path):
    """For a server of the test's own. It has the bucket "data"."""
    (tmp_path / "root" / "data").mkdir(parents=True)
    return tmp_path / "root"


@pytest.fixture
def refusal():
    """Calls a method of boto3 that must fail, and returns S3's code."""
    from botocore.exceptions import ClientError

    def call(method, **arguments):
        with pytest.raises(ClientError) as caught:
            method(**arguments)
        return caught.value.response["Error"]["Code"]
    return call
