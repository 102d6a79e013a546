"""How the time to assess a rename grows with the number of consumers."""

import time
from datetime import UTC, datetime

from benchmarks.figure import Figure
from changegate.model.catalog import Asset, Column, Lineage
from changegate.model.change import SchemaChange
from changegate.model.evidence import SchemaEvidence
from changegate.model.review import Phase
from changegate.model.schema import Migration, Op, Operation
from changegate.schema.assess import assess

_COLUMNS = tuple(Column(name=f"c{number}") for number in range(10))
_FAN_OUT = 10


def _lineage(consumers: int) -> Lineage:
    """A tree of views. Inner ones pass every column on, so that each consumer's SQL has to be bound."""
    assets, edges = {}, []
    for number in range(consumers + 1):
        name, parent = f"m{number}", f"m{(number - 1) // _FAN_OUT}"
        is_inner = number * _FAN_OUT < consumers
        sql = (
            f"select * from {parent}"
            if is_inner
            else f"select c1, sum(c2) from {parent} where c0 > 0 group by 1"
        )
        assets[name] = Asset(
            urn=name, name=name, columns=_COLUMNS, sql=sql if number else None, owners=("o",)
        )
        edges += [(parent, name)] if number else []
    return Lineage(source="m0", assets=assets, downstream=tuple(assets)[1:], edges=tuple(edges))


def _seconds(consumers: int) -> float:
    now = datetime.now(UTC)
    rename = Operation(op=Op.RENAME_COLUMN, table="m0", column="c0", to="key")
    change = SchemaChange(opened_at=now, origin="check", migration=Migration(operations=(rename,)))
    evidence = SchemaEvidence(seen_at=now, phase=Phase.EXPAND, lineages={"m0": _lineage(consumers)})
    started = time.process_time()
    impacted = assess(change, evidence).impacted
    seconds = time.process_time() - started
    assert len(impacted) == consumers
    return seconds


def run() -> list[Figure]:
    _seconds(10)  # loads the SQL dialects
    small, large = _seconds(1_000), _seconds(10_000)
    return [
        Figure(
            work="Assess a rename with 10,000 SQL consumers",
            measured=f"{large:.1f} s of CPU, {large / small:.1f} times that of 1,000",
            baseline=f"1,000 consumers: {small:.2f} s",
            target="linear: at most 15 times",
            met=large <= 15 * small,
        )
    ]


if __name__ == "__main__":
    print(*run(), sep="\n")
