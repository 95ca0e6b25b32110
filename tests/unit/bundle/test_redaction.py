import base64
import json
from urllib.parse import quote

import pytest
from hypothesis import given
from hypothesis import strategies as st

from ansible_collections.gpufleet.cluster.plugins.module_utils._bundle import node_secrets
from ansible_collections.gpufleet.cluster.plugins.module_utils._bundle.redaction import Redactor, found_in
from ansible_collections.gpufleet.cluster.plugins.module_utils._platform.debian import conventions
from ansible_collections.gpufleet.cluster.plugins.plugin_utils._bundle import inventory_secrets

SECRET = "s3cr-3tVa1ue99xyzzy"
SETTINGS = [
    "machine repo.example.org login reader password @",
    "machine repo.example.org\nlogin @\npassword other-one",
    'Acquire::http::Proxy "http://user:@%proxy.example.org:3128/";',
    "deb https://@%repo.example.org/debian stable main",
    "https_proxy=user:@%proxy.example.org:3128",
    "URIs: https://repo.example.org/a?sv=1&sig=@",
    "https://conda.example.org/t/@/channel",
    "export WANDB_API_KEY='@'",
    '{"splunk-token": "@"}',
    "Authorization: Bearer @",
]
LINES = [
    *(text for text in SETTINGS if "\n" not in text and not text.startswith("https_proxy")),
    "sudo[1]: root : COMMAND=/bin/docker login --password @ nvcr.io",
    "curl -u reader:@ x.example.org/nvidia-driver",
    'Environment="NGC_KEY=@"',
    'DB_PASSWORD="two words @"',
    "GET /nvidia-driver.run?X-Amz-Signature=@ 200",
    "password: @",
    "Proxy-Authorization: Basic @",
]


def planted(text):
    return text.replace("@", SECRET).replace("%", "@")


@pytest.mark.parametrize("line", LINES)
def test_what_has_the_form_of_a_secret_is_hidden_though_its_value_is_unknown(line):
    hidden = Redactor(()).hide(f"before\n{planted(line)}\nafter")
    assert (SECRET in hidden, hidden.split("\n")[::2]) == (False, ["before", "after"])


@pytest.mark.parametrize("text", SETTINGS)
def test_a_secret_from_a_file_of_settings_is_hidden_where_it_stands_alone(text):
    assert Redactor(found_in(planted(text))).hide(f"sent x{SECRET}x") == "sent x(hidden)x"


def test_the_nodes_own_files_records_and_environment_are_searched(tmp_path, state_directory, monkeypatch):
    (tmp_path / "auth.conf").write_text("machine x login reader password in-apt")
    (state_directory / "runfiles").mkdir(parents=True)
    (state_directory / "runfiles/driver.json").write_text('{"url": "https://x/a.run?in-our-state", damaged')
    monkeypatch.setattr(conventions, "LOGIN_FILES", (f"{tmp_path}/*.conf",))
    monkeypatch.setattr(node_secrets, "_FILES", ())
    monkeypatch.setattr("os.environ", {"HF_TOKEN": "in-environment", "SSH_AUTH_SOCK": "/tmp/agent", "USER": "root"})
    sent = base64.b64encode(b"reader:in-apt").decode()
    assert node_secrets.find() == {"reader", "in-apt", "reader:in-apt", sent, "in-our-state", "in-environment"}


@pytest.mark.parametrize(
    "typed",
    [
        {"repositories_username": SECRET},
        {"repositories_password": SECRET},
        {"repositories_proxy": f"http://user:{SECRET}@proxy:3128"},
        {"repositories_proxy": f"user:{SECRET}@proxy:3128"},
        {"nvidia_driver_runfile": {"url": f"https://x/a.run?sig={SECRET}", "sha256": "wrong"}},
        {"frameworks_environments": {"a": {"build_environment": {"HF_TOKEN": SECRET}}}},
        {"frameworks_environments": json.dumps({"a": {"build_environment": [f"MY_KEY={SECRET}"]}})},
        {"container_toolkit_docker_settings": {"log-opts": {"splunk-token": SECRET}}},
        {"opensm_options": {"m_key": SECRET}},
    ],
)
def test_the_inventorys_secrets_are_found_even_in_settings_that_are_invalid(typed):
    assert SECRET in inventory_secrets.find(typed)


def test_settings_without_secrets_hide_nothing():
    assert inventory_secrets.find({"gpufleet_mirror": "https://m.example.org/x", "cuda_versions": ["13.0"]}) == set()


@given(st.text(st.characters(min_codepoint=33, max_codepoint=0x24F, exclude_categories=("C", "Z")), min_size=12))
def test_a_known_secret_is_hidden_as_typed_in_a_url_and_in_json(secret):
    secret = f"q{secret}"
    for form in (secret, quote(secret, safe=""), json.dumps(secret)[1:-1]):
        assert Redactor([secret]).hide(f"1 {form} 2") == "1 (hidden) 2"


def test_a_login_that_is_a_common_word_spoils_no_name_and_no_status():
    redactor = Redactor(["nvidia", "pass", "1"])
    assert redactor.hide("nvidia-smi 1 as nvidia") == "nvidia-smi 1 as (hidden)"
    assert SECRET not in Redactor(["token"]).hide(f"token={SECRET}")
    assert redactor.hide_within([{"status": "pass", "found": "pass"}]) == [{"status": "pass", "found": "(hidden)"}]


def test_real_logs_and_listings_come_through_unchanged(corpus):
    folders = ("kernel-xid", "lspci", "ibstat", "nvidia-smi-q-text", "nvidia-smi-topo", "nvidia-smi-nvlink")
    texts = [path.read_text(errors="replace") for folder in folders for path in (corpus / folder).iterdir()]
    lines = "\n".join(texts).split("\n")
    assert len(lines) > 1000
    assert [line for line in lines if Redactor(()).hide(line) != line] == []
