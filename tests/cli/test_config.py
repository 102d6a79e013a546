import re
from datetime import timedelta
from pathlib import Path

import pytest

from changegate.config.load import load_config
from changegate.config.settings import Config
from changegate.errors import BadInput

DOCS = Path(__file__).parents[2] / "docs"
SHOP = "shops:\n  a.myshopify.com:\n    source: urn:s  # café\n"


@pytest.fixture
def load(tmp_path):
    def load(content):
        file = tmp_path / "changegate.yaml"
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        return load_config(file)

    return load


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
def test_it_reads_the_same_however_it_was_saved(load, encoding, line_end):
    assert load(SHOP.replace("\n", line_end).encode(encoding)).shops == load(SHOP).shops


def test_numbers_and_skus_keep_their_digits(load):
    config = load(SHOP + "    markets: {NO: {prices: {0042: 10.10}}}\ntimers: {expire: 2w, poll: 1.5}")
    assert str(config.shops["a.myshopify.com"].markets["NO"].prices["0042"]) == "10.10"
    assert (config.timers.expire, config.timers.poll) == (timedelta(weeks=2), timedelta(seconds=1.5))


def test_pasted_text_means_what_it_shows(load):
    config = load(SHOP + "    currency: usd\nrepos: {r: {url: ., test: make\N{NO-BREAK SPACE}test}}")
    assert (config.shops["a.myshopify.com"].currency, config.repos["r"].test) == ("USD", ("make", "test"))


def test_variables_are_filled_in_and_paths_start_at_the_file(load, monkeypatch, tmp_path):
    monkeypatch.setenv("FOLDER", "code")
    config = load("repos: {r: {url: '${FOLDER}'}}\nweb: {token: '${UNSET_HERE:-}'}")
    assert (config.repos["r"].url, config.web.token) == (str(tmp_path / "code"), None)


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("repoes: {}", "unknown key `repoes` (did you mean `repos`?)"),
        ("repos: {r: {}}", "`repos.r.url` is missing"),
        ("timers: {expire: soon}", "30s, 5m"),
        ("web:\n  token: hush-hush\n  token: hush-hush", "line 3"),
        ("web:\n\tport: 1", "line 2"),
        ("web: {token: '${UNSET_HERE}'}", "UNSET_HERE"),
        (SHOP + "    currency: USD.", "three letters"),
        ("- a list", "not a map"),
        ("a: &a [*a]", "without end"),
        ("repos: {r: {url: 'https://u:hush-hush@h/r.git'}}", "forge.token"),
        (SHOP + "    surfaces: [{asset: urn:a, file: f}]", "needs a `repo`"),
        (SHOP + "    rules: {price_party: {enabled: false}}", "price_parity"),
    ],
)
def test_a_fault_is_named_and_no_value_is_quoted(load, content, cause):
    with pytest.raises(BadInput, match=re.escape(cause)) as raised:
        load(content)
    assert "hush-hush" not in str(raised.value)


def test_the_reference_names_every_key():
    schema, text = Config.model_json_schema(), (DOCS / "configuration.md").read_text()
    keys = {key for part in (schema, *schema["$defs"].values()) for key in part.get("properties", ())}
    assert keys - set(re.findall(r"\w+", " ".join(re.findall(r"`[^`]+`", text)))) == set()


def test_the_published_schema_is_current(cli):
    assert cli("schema").out == (DOCS / "changegate.schema.json").read_text()
