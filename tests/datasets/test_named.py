"""Downloads, against a server on this machine."""

import bz2
import datetime
import ipaddress
import logging
import lzma
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.request import urlopen

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec
from libsvmdata import ALL_DATASETS

import sparsebench as sb
from sparsebench.datasets import files, libsvm, named, sources

GOOD = b"1 1:2\n-1 2:3\n1 3:4\n"


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.server.asked.append(self.path)
        reply = self.server.reply
        if not self.path.endswith(reply.get("ending", "")):
            reply = {"status": 404, "body": b""}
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


@pytest.mark.parametrize(
    ("file", "content"),
    [("leu.bz2", bz2.compress(GOOD)), ("leu.xz", lzma.compress(GOOD)), ("leu", GOOD)],
)
def test_the_data_folder_comes_first(server, tmp_path, monkeypatch, file, content):
    (tmp_path / file).write_bytes(content)
    monkeypatch.setenv("SPARSEBENCH_DATA", str(tmp_path))
    assert (len(load("leukemia").y), server.asked) == (3, [])


@pytest.mark.parametrize(
    ("name", "ending", "body"),
    [("leukemia", "leu.xz", lzma.compress(GOOD)), ("leukemia", "leu", GOOD),
     ("w1a", "w1a.bz2", bz2.compress(GOOD))],
)  # fmt: skip
def test_a_set_that_the_server_has_compressed_in_another_way(server, name, ending, body):
    server.reply = {"body": body, "ending": ending}
    assert list(load(name).y) == [1, -1, 1]


def test_a_download_shows_its_progress_and_is_parsed_once(server, monkeypatch, caplog):
    parse, parsed = libsvm.parse, []
    monkeypatch.setattr(libsvm, "parse", lambda *given: parsed.append(1) or parse(*given))
    monkeypatch.setattr(named, "PROGRESS_SECONDS", 0)
    monkeypatch.setattr(logging.getLogger("sparsebench"), "handlers", [caplog.handler])
    server.reply = {"body": GOOD * 20_000}
    with caplog.at_level(logging.INFO, "sparsebench"):
        assert len(load("w1a").y) == 60_000
    assert any(f"Downloaded 0.{tenths} of 0.4 MB" in caplog.text for tenths in (1, 2, 3))
    assert len(parsed) == 1


def certificate(name, key, issuer_key, extension):
    def named_as(text):
        return x509.Name([x509.NameAttribute(x509.NameOID.COMMON_NAME, text)])

    now, day = datetime.datetime.now(datetime.UTC), datetime.timedelta(1)
    draft = x509.CertificateBuilder(
        named_as("root"), named_as(name), key.public_key(), 1, now - day, now + day
    )
    return draft.add_extension(extension, False).sign(issuer_key, hashes.SHA256())


@pytest.mark.parametrize("case", ["trusted", "unknown root", "another host"])
def test_an_older_root_is_accepted_and_verification_stays_on(server, tmp_path, monkeypatch, case):
    """As old roots do, this one lacks key identifiers, which strict verification demands."""
    root_key, key = (ec.generate_private_key(ec.SECP256R1()) for _ in range(2))
    host = ipaddress.ip_address("127.0.0.2" if case == "another host" else "127.0.0.1")
    root = certificate("root", root_key, root_key, x509.BasicConstraints(True, None))
    leaf = certificate("server", key, root_key, x509.SubjectAlternativeName([x509.IPAddress(host)]))
    pem = serialization.Encoding.PEM
    secret = key.private_bytes(pem, serialization.PrivateFormat.PKCS8, serialization.NoEncryption())
    (tmp_path / "root.pem").write_bytes(root.public_bytes(pem))
    (tmp_path / "server.pem").write_bytes(leaf.public_bytes(pem) + secret)
    serving = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    serving.load_cert_chain(tmp_path / "server.pem")
    accept = server.get_request

    def accept_securely():
        connection, address = accept()
        return serving.wrap_socket(connection, server_side=True), address

    def as_in_python_3_13(create=ssl.create_default_context):
        context = create()
        context.verify_flags |= ssl.VERIFY_X509_STRICT
        return context

    server.get_request = accept_securely
    url = f"https://127.0.0.1:{server.server_port}/w1a"
    monkeypatch.setattr(ALL_DATASETS["w1a"], "dataset_url", url)
    monkeypatch.setattr(named, "STALL_SECONDS", 10)
    monkeypatch.setattr(ssl, "create_default_context", as_in_python_3_13)
    if case != "unknown root":
        monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "root.pem"))
    with pytest.raises(OSError, match="CERTIFICATE_VERIFY_FAILED"):
        urlopen(url, context=ssl.create_default_context())
    if case == "trusted":
        assert len(load("w1a").y) == 3
    else:
        with pytest.raises(sb.InputError, match="CERTIFICATE_VERIFY_FAILED"):
            load("w1a")
