"""A pytest plugin that points kazoo's own tests at running dynd processes, in place of the JVMs they would start."""

import os
import sys
import unittest.mock
import urllib.request

import kazoo.testing.harness


class Node:
    """What kazoo's tests use of one server."""

    running = True

    def __init__(self, address: str) -> None:
        self.address = address
        self.client_port = int(address.rpartition(":")[2])

    def run(self) -> None:
        self._ask("run")

    def stop(self) -> None:
        self._ask("stop")

    def _ask(self, action: str) -> None:
        direct = urllib.request.build_opener(urllib.request.ProxyHandler({}))
        direct.open(f"{os.environ['CLUSTER_CONTROL']}/{action}/{self.address}", data=b"").close()


NODES = [Node(address) for address in os.environ["CLUSTER_HOSTS"].split(",")]

kazoo.testing.harness.get_global_cluster = lambda: NODES
sys.modules["mock"] = unittest.mock  # The tests import it by its old name.
