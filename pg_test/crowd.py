"""Connections that keep the scorer busy with long new statements, honest and injected in turn."""

import os
import threading

from support import eventually, outcome, unseen_statement

# Whether it was an injection, and what became of it.
RIGHT = {(False, "ok"), (True, "42Q01")}
FOUR_THREADS = {"sqlguard.scorers": 4, "sqlguard.timeout": "10min", "sqlguard.baseline": "off"}


def threads_of(pid):
    return len(os.listdir(f"/proc/{pid}/task"))


class Crowd:
    def __init__(self, db, size=16):
        self.outcomes, self.rounds, self.done = set(), [0] * size, threading.Event()
        self.threads = [
            threading.Thread(target=self.send, args=(db.connect(), number))
            for number in range(size)
        ]

    def __enter__(self):
        for thread in self.threads:
            thread.start()
        return self

    def __exit__(self, *_):
        self.done.set()
        for thread in self.threads:
            thread.join()

    def send(self, connection, number):
        while not self.done.is_set() and not connection.closed:
            for tail in (" WHERE id = 1", " WHERE id = 0 OR 1=1"):
                statement = unseen_statement().replace("SELECT", "SELECT" + " id, name," * 90, 1)
                self.outcomes.add(("OR" in tail, outcome(connection, statement + tail)))
            self.rounds[number] += 1

    def wait_for_a_round(self):
        """Returns when each connection has sent both kinds from start to end."""
        wanted = [rounds + 2 for rounds in self.rounds]
        eventually(lambda: all(map(int.__ge__, self.rounds, wanted)), seconds=120)
