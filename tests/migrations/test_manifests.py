import json

import pytest

from changegate.errors import BadInput
from changegate.schema.manifests import changes_between
from tests.migrations.reading import changes


def manifest(**models):
    nodes = {
        f"model.p.{name}": {
            "resource_type": "model",
            "name": name,
            "schema": "s",
            "original_file_path": f"models/{name}.sql",
            **(model if isinstance(model, dict) else {"compiled_code": model}),
        }
        for name, model in models.items()
    }
    metadata = {"dbt_schema_version": "manifest/v12.json", "adapter_type": "duckdb"}
    return json.dumps({"metadata": metadata, "nodes": nodes}).encode()


def staged(columns):
    return f"with source as (select * from o), final as (select {columns} from source) select * from final"


@pytest.mark.parametrize(
    ("before", "after", "expected"),
    [
        (staged("id, user_id as who"), staged("id, user_id as buyer"), ["rename_column s.m who buyer"]),
        (staged("id, user_id"), staged("id, source.user_id as buyer"), ["rename_column s.m user_id buyer"]),
        (staged("id, a"), staged("id, b"), ["drop_column s.m a", "add_column s.m b"]),
        (staged("id, a"), staged("A, ID -- tidied\n"), []),
        ("select sum(x.a) as n from o x", "select sum(y.a) as total from o y", ["rename_column s.m n total"]),
        (
            "select a, b from o union all select 1, 2",
            "select a from o union all select 1",
            ["drop_column s.m b"],
        ),
        ("select *, 1 as a from o", "select * from o where true", ["drop_column s.m a"]),
        (
            "select * from (select a, b from o)",
            "select * exclude (b) from (select a, b from o)",
            ["drop_column s.m b"],
        ),
        ("select a from o", {"compiled_code": "select a from o", "alias": "n"}, ["rename_table s.m n"]),
        ("select a from o", {"config": {"materialized": "ephemeral"}}, ["drop_table s.m"]),
    ],
)
def test_an_edit_to_a_model_is_a_schema_change(before, after, expected):
    migration = changes_between(manifest(m=before), manifest(m=after))
    assert (changes(migration), migration.gaps) == (expected, ())


def test_a_removed_model_is_a_dropped_table_and_a_new_one_is_nothing():
    assert changes(changes_between(manifest(m="select 1 a"), manifest(n="select 1 a"))) == ["drop_table s.m"]


@pytest.mark.parametrize(
    ("before", "after"),
    [
        ("select a from o", "select a from from"),
        ("select a from o", {"raw_code": "select {{ columns() }}"}),
        ("select a from o", {"language": "python", "compiled_code": "def model(): ..."}),
        ("select * from o", "select a from o"),
        ("select * from x.o", "select * from y.o"),
        ("select * from o", "select * exclude (a) from o"),
        ("select a from o", "select * from o"),
    ],
)
def test_a_model_whose_columns_cannot_be_told_is_a_gap(before, after):
    (gap,) = changes_between(manifest(m=before), manifest(m=after)).gaps
    assert (gap.blocking, gap.subject) == (True, "models/m.sql:1")


@pytest.mark.parametrize("content", [b"{", b"[]", b'{"metadata": {}}', b"\xff\xfe\0"])
def test_what_is_no_manifest_is_refused(content):
    with pytest.raises(BadInput, match="second file"):
        changes_between(manifest(), content)
