"""Against a server of our own on loopback."""

import hashlib
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pooch
import pytest

from data import download, glove, sst, vqa
from tests.data import samples
from tests.data.samples import TABLE, refused, save, save_zip

BODY = b"the official file\n" * 1000
SHA256 = hashlib.sha256(BODY).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        server = self.server
        server.requests += 1
        body = server.files.get(self.path, BODY)
        if server.fault == "silence":
            server.finished.wait()
            return
        if server.fault in ("error page", "login page"):
            body = b"<html>Sorry</html>"
        self.send_response(503 if server.fault == "error page" else 200)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body[:5000] if server.fault in ("cut", "stall") else body)
        if server.fault == "stall":
            server.finished.wait()

    def log_message(self, *args):
        pass


@pytest.fixture
def server(tmp_path, monkeypatch):
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.fault, server.requests, server.files, server.finished = None, 0, {}, threading.Event()
        server.url, server.cache = f"http://127.0.0.1:{server.server_port}/", tmp_path / "cache" / "ours"
        monkeypatch.setattr(pooch, "os_cache", lambda name: server.cache)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.finished.set()
        server.shutdown()


def fetch(server):
    return download.fetch(server.url + "set.zip", SHA256, "--set ZIP")


def test_a_file_is_fetched_once_and_again_if_its_copy_is_damaged(server, capsys):
    assert fetch(server).read_bytes() == fetch(server).read_bytes() == BODY
    assert server.requests == 1
    save(server.cache / "set.zip", BODY[:10])
    assert fetch(server).read_bytes() == BODY
    assert capsys.readouterr().out == ""


@pytest.mark.parametrize(
    ("fault", "cause"),
    [("cut", ""), ("login page", "checksum"), ("error page", "503"), ("stall", "stalled"), ("silence", "stalled")],
)
def test_a_failure_says_what_to_do_and_leaves_nothing(server, fault, cause, monkeypatch):
    server.fault = fault
    with monkeypatch.context() as patch, refused(cause, f"fetch {server.url}set.zip by hand", "--set ZIP"):
        if cause == "stalled":
            patch.setattr(download, "TIMEOUT", 0.2)
        fetch(server)
    assert not list(server.cache.glob("*"))
    server.fault = None
    assert fetch(server).read_bytes() == BODY


def test_half_a_download_never_has_the_files_name_so_a_kill_leaves_none(server, monkeypatch):
    def meanwhile(response, *_, **__):
        yield BODY[:5000]
        seen.extend(path.name for path in server.cache.iterdir())
        raise KeyboardInterrupt

    seen = []
    monkeypatch.setattr("requests.Response.iter_content", meanwhile)
    with pytest.raises(KeyboardInterrupt):
        fetch(server)
    assert len(seen) == 1 and seen != ["set.zip"] and not list(server.cache.iterdir())


def test_a_cache_that_cannot_be_made_is_named(server):
    save(server.cache.parent, "a file where a folder should be")
    with refused("cannot write", server.cache, "--set ZIP"):
        fetch(server)


def serve(server, path, members):
    body = server.files[f"/{path.name}"] = save_zip(path, members).read_bytes()
    return hashlib.sha256(body).hexdigest()


def test_sst_without_a_path_downloads(server, tmp_path, monkeypatch):
    members = {f"trees/{name}.txt": samples.TREES for name in ("train", "dev", "test")}
    monkeypatch.setattr(sst, "_SHA256", serve(server, tmp_path / "trees.zip", members))
    monkeypatch.setattr(sst, "_URL", server.url + "trees.zip")
    assert sst.load(None) == sst.load(tmp_path / "trees.zip")


def test_vqa_without_a_path_downloads(server, tmp_path, monkeypatch):
    monkeypatch.setattr(vqa, "_SHA256", {n: serve(server, tmp_path / n, samples.vqa_texts()) for n in vqa._SHA256})
    monkeypatch.setattr(vqa, "_URL", server.url)
    assert len(vqa.load(None).validation) == 4


def test_a_large_download_says_its_size_first(server, capsys):
    for expected in (True, False):  # the second time, the file is in the cache
        download.fetch(server.url + "set.zip", SHA256, "--set ZIP", megabytes=862)
        assert ("set.zip is a download of 862 MB" in capsys.readouterr().err) == expected


def test_glove_comes_from_its_second_address_when_the_first_fails(server, tmp_path, monkeypatch):
    members = {"glove.6B.100d.txt": f"{samples.GLOVE}<unk> 0 0 0\n"}
    monkeypatch.setattr(glove, "_URL", server.url + "glove.6B.zip")  # it answers with something else
    monkeypatch.setattr(glove, "_MIRROR_URL", server.url + "mirror.zip")
    monkeypatch.setattr(glove, "_MIRROR_SHA256", serve(server, tmp_path / "mirror.zip", members))
    for _ in range(2):
        assert glove.load(glove.download())[0] == ["the", "café", "#", '"']
        assert server.requests == 2


def test_training_starts_without_the_libraries_for_downloads_and_workbooks(tmp_path):
    code = """if True:
        import sys
        sys.modules.update(pooch=None, openpyxl=None, pyarrow=None)  # importing them now fails
        import models.workshop.ateam.parser, models.workshop.fabir.parser
        from data import table
        print(len(table.load(sys.argv[1]).train))"""
    path = save(tmp_path / "a.csv", TABLE)
    assert subprocess.run([sys.executable, "-c", code, path], capture_output=True, text=True).stdout == "5\n"
