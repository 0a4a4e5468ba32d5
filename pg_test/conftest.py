import itertools

import pytest

from harness.cluster import PG_CONFIG, PRELOAD, Cluster, guarded_bindir
from support import Database

numbers = itertools.count()


@pytest.fixture(scope="session")
def shared_cluster():
    with Cluster(PRELOAD | {"log_line_prefix": ""}) as cluster:
        cluster.sql("CREATE ROLE app LOGIN", "CREATE ROLE other LOGIN")
        yield cluster


@pytest.fixture
def db(shared_cluster):
    """A new guarded database in block mode, on a server that the test must leave as it is."""
    database = Database(shared_cluster, f"test{next(numbers)}")
    yield database
    database.close()


@pytest.fixture
def own_db():
    """Makes the same on a server of its own, with the given settings."""
    clusters = []

    def make(settings=None):
        clusters.append(Cluster(PRELOAD | (settings or {})).__enter__())
        clusters[-1].sql("CREATE ROLE app LOGIN", "CREATE ROLE other LOGIN")
        return Database(clusters[-1], "guarded")

    yield make
    for cluster in clusters:
        cluster.__exit__()


@pytest.fixture
def runtime_file():
    """The ONNX Runtime library, where the server's owner can read it."""
    return next(guarded_bindir(PG_CONFIG).parent.rglob("libonnxruntime.so"))
