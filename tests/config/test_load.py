import json
import re

import pytest
import yaml
from hypothesis import given, settings
from hypothesis import strategies as st

from gpu_inventory.config.files import parse_file
from gpu_inventory.config.load import load_settings
from gpu_inventory.config.settings import Settings
from gpu_inventory.core.basics.errors import InputError
from tests.support.programs import ROOT
from tests.support.strategies import damage

SAMPLE = ROOT / "config/gpu-inventory.yaml"
# The sample, with its commented examples switched on.
FULL = re.sub(r"^( *)# ( *(- )?[a-z][\w-]*:( .*)?)$", r"\1\2", SAMPLE.read_text(), flags=re.M)


@pytest.fixture(scope="module")
def load(tmp_path_factory):
    path = tmp_path_factory.mktemp("config") / "config.yaml"

    def load(content, **overrides):
        path.write_bytes(content.encode() if isinstance(content, str) else content)
        return load_settings(path, overrides)

    load.folder = path.parent
    return load


def test_the_sample_states_the_defaults_and_its_examples_load(load):
    assert load_settings(SAMPLE, {}) == load("") == Settings()
    assert yaml.safe_load(FULL).keys() == set(Settings.__struct_fields__)
    assert load(FULL).for_context("prod-eu").model_aliases == {"G2": "A10"}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_bom_and_crlf_read_like_a_clean_file(load, encoding):
    assert load(FULL.replace("\n", "\r\n").encode(encoding)) == load(FULL)


def test_json_reads_like_yaml(load):
    assert load("\t" + json.dumps(yaml.safe_load(FULL), indent="\t")) == load(FULL)
    assert load(json.dumps({"contexts": ["\U0001f680"]})).contexts == ("\U0001f680",)
    for text, said in (
        ('{"contexts": [],\n"contexts": []}', "line 2: contexts is given twice"),
        ('{"contexts": ["\\ud800"]}', "invalid Unicode"),
    ):
        with pytest.raises(InputError, match=said):
            load(text)


def test_the_first_match_overlays_the_defaults_and_tolerations_add_up(load):
    found = load("""
defaults: {tolerations: [{key: a}], pod_labels: [x], resources: [r], identity: {token_file: t}}
context_configs:
  "prod-*": &prod {tolerations: [{key: b}], pod_labels: []}
  prod-eu: {pod_labels: [never]}
  test: {<<: *prod, pod_labels: [y]}
""")
    config = found.for_context("prod-eu")
    assert ([t.key for t in config.tolerations], config.pod_labels, config.resources) == (
        ["a", "b"],
        (),
        ("r",),
    )
    assert config.identity.token_file == str(load.folder / "t")
    assert (found.for_context("test").pod_labels, found.for_context("other")) == (
        ("y",),
        found.defaults,
    )


def test_overrides_win_and_are_checked_too(load):
    found = load("decoder: msgspec\nstale_after_seconds: 60", stale_after_seconds=20, decoder=None)
    assert (found.decoder, found.stale_after_seconds) == ("msgspec", 20)
    with pytest.raises(InputError, match=r"stale_after_seconds: .*>= 15"):
        load("", stale_after_seconds=0)


@pytest.mark.parametrize(
    ("content", "said"),
    [
        ("contxts: [a]", "contxts: unknown key; did you mean 'contexts'?"),
        (
            "context_configs: {eu: {identity: {token_fle: x}}}",
            "context_configs.eu.identity.token_fle: unknown key; did you mean 'token_file'?",
        ),
        (
            "defaults: {tolerations: [{key: a}, {operator: Exist}]}",
            "defaults.tolerations[1].operator: 'Exist' is not valid; did you mean 'Exists'?",
        ),
        (
            "defaults: {tolerations: [{value: a}]}",
            "defaults.tolerations[0]: a toleration needs a key",
        ),
        (
            "defaults: {node_selector: {gpu: true}}",
            "defaults.node_selector.gpu: expected text, got true or false; put it in quotes",
        ),
        (
            "defaults: {identity: {user: a, token_file: b}}",
            "defaults.identity: give token_file or user, not both",
        ),
        ("defaults: {identity: {token_file: }}", "defaults.identity.token_file: expected text"),
        ("auth: {token_file: }", "auth.token_file: expected text"),
        ("contexts: a", "contexts: expected a list, got text"),
        ("stale_after_seconds: 30s", "stale_after_seconds: expected a number, got text"),
        (
            "auth:\n  trust_loopback: true\n  trust_loopback: false",
            "line 3: auth.trust_loopback is given twice",
        ),
        ("tls: {cert_file: a}", "tls.key_file: this key is required"),
        ("listen: localhost", "listen: 'localhost' is not HOST:PORT"),
        ("contexts: [*-prod]", "quote text that starts with *"),
        ("a:\n\tb: 1", "line 2: not valid YAML"),
        ("- a", "must hold one YAML mapping"),
        (b"listen: \xe9", "save it as UTF-8"),
    ],
)
def test_each_mistake_is_named(load, content, said):
    with pytest.raises(InputError, match=re.escape(said)):
        load(content)


@settings(max_examples=300)
@given(damage(yaml.safe_load(FULL)), st.integers(0, 900), st.just(b"") | st.binary(max_size=3))
def test_any_input_gives_settings_or_our_error(load, document, at, noise):
    content = yaml.safe_dump(document).encode()
    try:
        assert load(content[:at] + noise + content[at:]).stale_after_seconds >= 15
    except InputError as error:
        assert "config.yaml" in str(error)


@pytest.mark.parametrize(
    ("written", "value"),
    [("0644", 420), ("0x1A4", 420), ("0o644", 420), ("-0b11", -3), ("1_000", 1000), ("089", 89),
     ("0", 0), ("1.5", 1.5), ("1:30", "1:30"), ("2026-01-01", "2026-01-01"), ("'0644'", "0644"),
     ("!!python/none x", "x"), ("<<", "<<"), ("0x", "0x")],
)  # fmt: skip
def test_scalars_are_read_as_kubectl_reads_them(written, value):
    assert parse_file(f"key: {written}".encode()) == [{"key": value}]
