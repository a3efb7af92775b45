"""Loopback ports for programs that must be told their port before they start."""
import contextlib
import errno
import itertools
import socket

# Below the ports that the kernel hands out, so that no client takes the UDP port of that number.
PORTS = range(21000, 29000)
_candidates = itertools.cycle(PORTS)


@contextlib.contextmanager
def reserved_port():
    """Yields a port that no other test can get. It refuses connections until a server binds it."""
    with socket.socket() as holder:
        for port in itertools.islice(_candidates, len(PORTS)):
            try:
                holder.bind(("127.0.0.1", port))
            except OSError as error:
                if error.errno != errno.EADDRINUSE:
                    raise
                continue
            # Set after the bind: a server, which sets it too, may share the port; a holder may not.
            holder.setsockopt(socket.SOL_SOCKET, socket.SO_REUSEADDR, 1)
            yield port
            return
    raise AssertionError(f"every port from {PORTS[0]} to {PORTS[-1]} is in use")
