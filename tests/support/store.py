"""An object store on loopback, and clients for it that see only dummy keys and no user's settings.

This file needs no pytest, so benchmark scripts can import it.
"""
import hashlib
import http.client
import json
import os
import re
import socket
import subprocess
import time
import urllib.parse
from pathlib import Path

KEYS = {"AWS_ACCESS_KEY_ID": "testkey", "AWS_SECRET_ACCESS_KEY": "testsecret"}
OWN_FOLDER = ".ringrun-store-1"
MIB = 1 << 20


def client_environment(home):
    return {"PATH": os.environ["PATH"], "HOME": str(home), "LC_ALL": "C.UTF-8", **KEYS,
            "AWS_DEFAULT_REGION": "us-east-1", "AWS_EC2_METADATA_DISABLED": "true",
            "AWS_CONFIG_FILE": str(home / "aws-config"), "BOTO_CONFIG": os.devnull,
            "AWS_SHARED_CREDENTIALS_FILE": os.devnull}


def wait_until(condition, what, seconds=60):
    deadline = time.monotonic() + seconds
    while not condition():
        assert time.monotonic() < deadline, f"waited {seconds} s for {what}"
        time.sleep(0.01)


def as_plain_user():
    """Words that run a command without root's power over files."""
    powers = "-dac_override,-dac_read_search,-chown,-fowner"
    return ["setpriv", "--bounding-set", powers, "--inh-caps", powers] if os.geteuid() == 0 else []


def upload_parts(s3, bucket, key, *pieces):
    """Returns the arguments that complete the upload."""
    name = {"Bucket": bucket, "Key": key}
    name["UploadId"] = s3.create_multipart_upload(**name)["UploadId"]
    parts = [{"PartNumber": number,
              "ETag": s3.upload_part(**name, PartNumber=number, Body=piece)["ETag"]}
             for number, piece in enumerate(pieces, 1)]
    return {**name, "MultipartUpload": {"Parts": parts}}


class Answer:
    def __init__(self, response):
        self.status = response.status
        self.headers = response.headers
        self.body = response.read()
        code = re.search(b"<Code>(.*?)</Code>", self.body)
        self.code = code and code[1].decode()


class Server:
    """`wrapper` is words to put before the command, such as those of `unshare`."""

    def __init__(self, ringrun, root, *flags, wrapper=()):
        self.ringrun = ringrun
        self.root = Path(root)
        self.root.mkdir(exist_ok=True)
        self.log = self.root.with_suffix(".log")
        self.env = client_environment(self.root.parent)
        with open(self.log, "ab") as log:
            self.process = subprocess.Popen(
                [*wrapper, ringrun, "store", "serve", root, "--listen", "127.0.0.1:0", "--json",
                 *flags], env=self.env, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE,
                stderr=log)
        text = b""
        for line in self.process.stdout:
            text += line
            if line == b"}\n":
                break
        assert b"endpoint" in text, self.log.read_text()
        self.endpoint = json.loads(text)["endpoint"]
        self.port = urllib.parse.urlsplit(self.endpoint).port

    def __enter__(self):
        return self

    def __exit__(self, *_):
        killed = self.process.poll() == -9
        self.process.terminate()
        try:
            assert killed or self.process.wait(60) == 0, self.log.read_text()
        finally:
            self.kill()
            self.process.stdout.close()

    def kill(self):
        self.process.kill()
        self.process.wait()

    def staged(self):
        return list((self.root / OWN_FOLDER / "staging").iterdir())

    def peak_memory_bytes(self):
        status = Path(f"/proc/{self.process.pid}/status").read_text()
        return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024

    def command(self, mode, *arguments):
        return [self.ringrun, "store", mode, "--endpoint", self.endpoint, *map(str, arguments)]

    def cli(self, mode, *arguments, env=None, **options):
        return subprocess.run(self.command(mode, *arguments), env={**self.env, **(env or {})},
                              capture_output=True, timeout=300, **options)

    def boto3(self, secret=KEYS["AWS_SECRET_ACCESS_KEY"], signature="s3v4"):
        import boto3
        import botocore.config
        import botocore.session
        session = botocore.session.Session()
        session.set_config_variable("config_file", os.devnull)
        session.set_config_variable("credentials_file", os.devnull)
        config = botocore.config.Config(signature_version=signature, proxies={},
                                        retries={"max_attempts": 0})
        return boto3.Session(KEYS["AWS_ACCESS_KEY_ID"], secret, botocore_session=session,
                             region_name="us-east-1").client("s3", endpoint_url=self.endpoint,
                                                             config=config)

    def sign(self, method, target, headers=None, payload_hash="UNSIGNED-PAYLOAD"):
        """The headers of a request, signed by botocore."""
        from botocore.auth import S3SigV4Auth
        from botocore.awsrequest import AWSRequest
        from botocore.credentials import Credentials

        class Auth(S3SigV4Auth):
            def payload(self, request):
                return payload_hash

        request = AWSRequest(method, self.endpoint + target, headers)
        Auth(Credentials(*KEYS.values()), "s3", "us-east-1").add_auth(request)
        return dict(request.headers)

    def send(self, method, target, body=b"", headers=None):
        """Sends just what it is given."""
        connection = http.client.HTTPConnection("127.0.0.1", self.port, timeout=120)
        try:
            connection.request(method, target, body, headers or {})
            return Answer(connection.getresponse())
        finally:
            connection.close()

    def request(self, method, target, body=b"", headers=None):
        signed = self.sign(method, target, headers, hashlib.sha256(body).hexdigest())
        return self.send(method, target, body, signed)

    def connect(self):
        return socket.create_connection(("127.0.0.1", self.port), timeout=120)

    def begin(self, method, target, content_bytes=0, headers=None):
        """Sends a signed request's head, and returns the socket."""
        signed = self.sign(method, target, headers)
        return self.send_head(method, target, {"Content-Length": content_bytes, **signed})

    def send_head(self, method, target, fields):
        fields = {"Host": f"127.0.0.1:{self.port}", **fields}
        lines = [f"{method} {target} HTTP/1.1", *(f"{k}: {v}" for k, v in fields.items()), "", ""]
        stream = self.connect()
        stream.sendall("\r\n".join(lines).encode())
        return stream


def answer_on(stream):
    response = http.client.HTTPResponse(stream)
    response.begin()
    return Answer(response)
