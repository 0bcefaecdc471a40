"""Keeping a store busy."""

import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import httpx

from tests.support.programs import git, wait_for
from tests.support.scan import new_secret


class Load:
    """Writers, a batcher and a redactor that carry on through outages and note what was acknowledged."""

    def __init__(self, *stores, redacting=True):
        self._stores, self._stop = stores, threading.Event()
        self.written, self.redacted = {}, []
        self._pool = ThreadPoolExecutor(6)
        steps = [self._write] * 3 + [self._batch] + [self._redact] * redacting
        self._workers = [self._pool.submit(self._repeat, step, n) for n, step in enumerate(steps)]

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._stop.set()
        self._pool.shutdown()
        for worker in self._workers:
            worker.result()

    def go_on(self, writes=40):
        goal = len(self.written) + writes
        wait_for(lambda: len(self.written) > goal or [worker.result() for worker in self._workers if worker.done()])

    def _repeat(self, step, worker):
        for number in itertools.count():
            if self._stop.is_set():
                return
            try:
                step(self._stores[number % len(self._stores)], f"{worker}/{number}")
            except (httpx.TransportError, ConnectionError):
                time.sleep(0.02)

    def _post(self, store, route, body=None):
        response = store.user.http.post(store.url + route, json=body)
        if response.status_code == 503:
            raise ConnectionError
        assert response.is_success, response.text
        return response.json()

    def _write(self, store, name):
        self.written[self._post(store, "/memories", {"path": name, "content": name})["path"]] = name
        time.sleep(0.005)

    def _batch(self, store, name):
        files = {f"batch/{name}/{n}": name for n in range(8)}
        self._post(
            store, "/batch", {"operations": [{"type": "create", "path": p, "content": t} for p, t in files.items()]}
        )
        self.written |= files
        time.sleep(0.05)

    def _redact(self, store, name):
        made = self._post(store, "/memories", {"path": name, "content": (secret := new_secret())})
        self._post(store, f"/memory_versions/{made['memory_version_id']}/redact")
        self.redacted.append(secret)
        time.sleep(0.1)

    def verify(self, store):
        files = store.files()
        assert self.written.items() <= files.items()
        assert sum(path.startswith("batch/") for path in files) % 8 == 0
        assert len(git(store.repository, "ls-tree", "-r", "HEAD").splitlines()) == len(files)


def together(count, action):
    barrier = threading.Barrier(count)

    def act(number):
        barrier.wait()
        return action(number)

    with ThreadPoolExecutor(count) as pool:
        return list(pool.map(act, range(count)))


def append_lines(store, memory, name, count):
    for line in range(count):
        status = 409
        while status == 409:
            now = store.read(memory)
            body = {"content": f"{now['content']}{name}.{line}\n", "content_sha256": now["content_sha256"]}
            status = store.user.http.post(f"{store.url}/memories/{memory['id']}", json=body).status_code
        assert status == 200
