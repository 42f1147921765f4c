"""Names of models: the catalog, the hubs' caches, and --fetch from a hub on the loopback."""

import json
import os
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

CONFIG = json.dumps(
    {"model_type": "gpt2", "n_layer": 1, "n_embd": 8, "n_head": 1, "vocab_size": 10}
)
PARAMETERS = (10 + 1024) * 8 + (12 * 8 * 8 + 13 * 8) + 2 * 8
JOB = ("simulate", "--gpu", "t4", "--model")


class Hub(BaseHTTPRequestHandler):
    def do_GET(self):
        token = self.headers["Authorization"]
        self.server.requests.append((self.path, token))
        name = self.path.split("/")[2]
        if name == "gated" and token != "Bearer hf_good":
            status, body = 403 if token else 401, "Access to model acme/gated is restricted."
        else:
            status, body = {
                "unknown": (401, "Invalid username or password."),
                "adapter": (404, "Entry not found"),
                "moved": (307, "Redirecting"),
                "page": (200, "<html>"),
                "busy": (503, ""),
            }.get(name, (200, CONFIG))
        self.send_response(status)
        self.send_header("Location", "/acme/tiny/resolve/main/config.json")
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *_):
        pass


@pytest.fixture(autouse=True)
def hub(monkeypatch, tmp_path):
    """An empty home, and the requests that reach the only hub there is."""
    for name in list(os.environ):
        if name.startswith(("HF_", "HUGGINGFACE", "TRANSFORMERS", "MODELSCOPE", "MS_", "XDG_")):
            monkeypatch.delenv(name)
    server = HTTPServer(("127.0.0.1", 0), Hub)
    server.requests = []
    monkeypatch.setenv("HOME", str(tmp_path))
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{server.server_port}/")
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    yield server.requests
    server.shutdown()
    server.server_close()


def put(path, text=CONFIG):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)


@pytest.mark.parametrize(
    ("name", "row", "noted"),
    [
        ("meta-llama/Llama-3.1-8B-Instruct", "llama-3.1-8b", False),
        ("qwen/Qwen2-VL-2B-Instruct", "qwen2-vl-2b", False),
        ("Qwen/Qwen3-4B-Instruct-2507", "qwen3-4b-2507", False),
        ("llama3_1_8b", "llama-3.1-8b", False),
        ("qlora_llama2_7b", "llama-2-7b", False),
        ("/data/models/Qwen2.5-7B/", "qwen2.5-7b", True),
        ("/no/.cache/modelscope/hub/Qwen/Qwen2___5-7B-Instruct", "qwen2.5-7b", True),
        ("/no/hub/models--meta-llama--Llama-2-13b-hf/snapshots/5c31df", "llama-2-13b", True),
        ("D:\\models\\Llama-2-7b-chat-hf", "llama-2-7b", True),
        ("unsloth/Meta-Llama-3.1-8B-Instruct-bnb-4bit", "llama-3.1-8b", True),
    ],
)
def test_the_catalog(stepsim, name, row, noted):
    result = stepsim.json(*JOB, name)
    assert result["model"] == stepsim.json(*JOB, row)["model"]
    assert any(f"the shape of {row}." in note for note in result["notes"]) == noted


@pytest.mark.parametrize(
    ("variable", "folder"),
    [
        (None, ".cache/huggingface/hub/models--Acme--Tiny-1.5/snapshots/abc"),
        ("HF_HOME", "x/hub/models--Acme--Tiny-1.5/snapshots/abc"),
        ("HF_HUB_CACHE", "x/models--Acme--Tiny-1.5/snapshots/abc"),
        ("TRANSFORMERS_CACHE", "x/models--Acme--Tiny-1.5/snapshots/abc"),
        ("XDG_CACHE_HOME", "x/huggingface/hub/models--acme--tiny-1.5/snapshots/abc"),
        (None, ".cache/modelscope/models/Acme--Tiny-1.5/snapshots/master"),
        (None, ".cache/modelscope/hub/models/Acme/Tiny-1___5"),
        (None, ".cache/modelscope/hub/acme/Tiny-1.5"),
        ("MODELSCOPE_CACHE", "x/models/Acme/Tiny-1___5"),
        ("MODELSCOPE_CACHE", "x/Acme/Tiny-1.5"),
    ],
)
def test_the_caches(stepsim, monkeypatch, tmp_path, hub, variable, folder):
    put(tmp_path / folder / "config.json")
    if variable:
        monkeypatch.setenv(variable, "~/x")
    assert stepsim.json(*JOB, "Acme/Tiny-1.5", "--fetch")["model"]["parameters"] == PARAMETERS
    assert hub == []


def test_the_main_revision_beats_others_and_a_namesake_in_the_catalog(stepsim, tmp_path):
    folder = tmp_path / ".cache/huggingface/hub/models--acme--llama-7b"
    put(folder / "snapshots/aaa/config.json", CONFIG.replace('"n_layer": 1', '"n_layer": 2'))
    put(folder / "snapshots/bbb/config.json")
    put(folder / "refs/main", "bbb")
    for name in ("acme/llama-7b", folder):
        assert stepsim.json(*JOB, name)["model"]["parameters"] == PARAMETERS


def test_only_fetch_uses_the_network_and_only_for_the_config(stepsim, hub):
    assert "add --fetch" in stepsim.refusal(*JOB, "acme/tiny")
    stepsim.json(*JOB, "meta-llama/Llama-3.1-8B", "--fetch")
    assert hub == []
    assert stepsim.json(*JOB, "acme/tiny", "--fetch")["model"]["parameters"] == PARAMETERS
    assert stepsim.json(*JOB, "acme/tiny")["model"]["parameters"] == PARAMETERS
    assert hub == [("/acme/tiny/resolve/main/config.json", None)]
    assert stepsim.json(*JOB, "acme/moved", "--fetch")["model"]["parameters"] == PARAMETERS


def test_a_gated_model_needs_a_token_that_may_read_it(stepsim, monkeypatch):
    refusal = stepsim.refusal(*JOB, "acme/gated", "--fetch")
    assert "is gated" in refusal
    assert "set HF_TOKEN" in refusal
    monkeypatch.setenv("HF_TOKEN", "hf_bad")
    refusal = stepsim.refusal(*JOB, "acme/gated", "--fetch")
    assert "check that HF_TOKEN" in refusal
    assert "hf_bad" not in refusal
    monkeypatch.setenv("HF_TOKEN", "hf_good\r\n")
    assert stepsim.json(*JOB, "acme/gated", "--fetch")["model"]["parameters"] == PARAMETERS


def test_the_token_is_not_on_curls_command_line(stepsim, monkeypatch, tmp_path):
    put(tmp_path / "bin/curl", '#!/bin/sh\necho "$@" > "$HOME/arguments"\nexit 7\n')
    (tmp_path / "bin/curl").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path / "bin"))
    monkeypatch.setenv("HF_TOKEN", "hf_secret")
    assert "could not be fetched" in stepsim.refusal(*JOB, "acme/tiny", "--fetch")
    arguments = (tmp_path / "arguments").read_text()
    assert "config.json" in arguments
    assert "hf_secret" not in arguments


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("unknown", "is not on the Hub, or is private or gated"),
        ("adapter", "has no config.json"),
        ("page", "something other than a config.json"),
        ("busy", "HTTP status 503"),
    ],
)
def test_a_failed_fetch_says_why_and_leaves_nothing(stepsim, tmp_path, name, message):
    assert message in stepsim.refusal(*JOB, f"acme/{name}", "--fetch")
    assert list(tmp_path.iterdir()) == []


@pytest.mark.parametrize("name", ["../tiny", "/no/such/tiny", "acme/ti ny", "acme/tiny?x=1"])
def test_what_is_no_name_on_the_hub_is_not_asked_for(stepsim, hub, name):
    stepsim.refusal(*JOB, name, "--fetch")
    assert hub == []
