"""Downloads, against a server on this machine."""

import bz2
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest
from libsvmdata import ALL_DATASETS

import sparsebench as sb
from sparsebench.datasets import files, named, sources

GOOD = b"1 1:2\n-1 2:3\n1 3:4\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        reply = self.server.reply
        self.send_response(reply.get("status", 200))
        if (length := reply.get("length", len(reply["body"]))) is not None:
            self.send_header("Content-Length", str(length))
        self.end_headers()
        self.wfile.write(reply["body"])
        if reply.get("stall"):
            self.server.finished.wait(10)

    def log_message(self, *arguments):
        pass


@pytest.fixture
def server(monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.asked, server.reply, server.finished = [], {"body": GOOD}, threading.Event()
        for listed in ALL_DATASETS.values():
            url = f"http://127.0.0.1:{server.server_port}/{listed.dataset_file}"
            monkeypatch.setattr(listed, "dataset_url", url)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        monkeypatch.setattr(named, "STALL_SECONDS", 0.5)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.finished.set()
        server.shutdown()


def load(name):
    return sources.read_named(sources.Request(name, True))


def cached_files():
    return [path for path in (files.cache_folder() / "raw").rglob("*") if path.is_file()]


def test_a_set_is_downloaded_once_and_has_its_listed_width(server):
    for _ in range(2):
        data = load("w1a")
    assert (server.asked, data.A.shape, list(data.y)) == (["/w1a"], (3, 300), [1, -1, 1])


def test_w3a_is_w3a(server):
    for name in ("w3a", "w6a_test", "w1a"):
        load(name)
    assert server.asked == ["/w3a", "/w6a.t", "/w1a"]


def test_similar_names_stay_apart(server):
    server.reply = {"body": bz2.compress(b"7 1:1\n"), "length": None}
    assert list(load("duke breast-cancer").y) == [7]
    server.reply = {"body": GOOD}
    assert list(load("breast-cancer").y) == [1, -1, 1]


@pytest.mark.parametrize(
    "reply",
    [
        {"body": GOOD[:6], "length": len(GOOD)},
        {"body": GOOD[:6], "length": None},
        {"body": bz2.compress(GOOD)[:-5], "length": None},
        {"body": b"<!doctype html><title>Sign in</title>"},
        {"body": b""},
        {"body": GOOD, "status": 404},
        {"body": GOOD[:6], "length": len(GOOD), "stall": True},
    ],
)
def test_a_bad_reply_is_never_cached(server, reply):
    server.reply = reply
    with pytest.raises(sb.InputError, match=r"cannot download w1a.*as w1a in .*SPARSEBENCH_DATA"):
        load("w1a")
    assert not cached_files()
    server.reply = {"body": GOOD}
    assert len(load("w1a").y) == 3


def test_a_damaged_cache_heals(server):
    named.locate("w1a").write_bytes(GOOD[:6])
    (files.cache_folder() / "catalogue.json").write_text("{")
    assert len(load("w1a").y) == 3


def test_a_failed_download_leaves_the_good_copy(server):
    path = named.locate("w1a")
    path.with_name("sha256").unlink()
    server.reply = {"body": b"<html>"}
    with pytest.raises(sb.InputError):
        load("w1a")
    assert path.read_bytes() == GOOD


@pytest.mark.parametrize(("file", "content"), [("leu.bz2", bz2.compress(GOOD)), ("leu", GOOD)])
def test_the_data_folder_comes_first(server, tmp_path, monkeypatch, file, content):
    (tmp_path / file).write_bytes(content)
    monkeypatch.setenv("SPARSEBENCH_DATA", str(tmp_path))
    assert (len(load("leukemia").y), server.asked) == (3, [])
