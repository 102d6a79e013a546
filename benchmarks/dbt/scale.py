"""`python -m benchmarks.dbt.scale DBT` times `check --state` on made-up projects, against that `dbt compile`.

The edit is to the one model that all others descend from, so every model is evaluated twice.
"""

import json
import os
import random
import re
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.figure import Figure

MODELS = 2000
ROOT = "select 1 as id, 10 {} as amount, 'paid' as status, current_date as day"
PROFILE = "p: {target: dev, outputs: {dev: {type: duckdb, path: wh.duckdb, threads: 1}}}"
QUERY = """with a as (select * from {{{{ ref('m{}') }}}}),
b as (select id, sum(amount) as amount, max(day) as day from {{{{ ref('m{}') }}}} group by 1)
select a.id, a.amount + coalesce(b.amount, {}) as amount, a.status, greatest(a.day, b.day) as day
from a left join b on a.id = b.id
where a.status <> 'void'"""


def write_project(folder: Path, models: int) -> dict[str, str]:
    chance = random.Random(1)
    queries = {f"m{n}": QUERY.format(chance.randrange(n), chance.randrange(n), n) for n in range(1, models)}
    queries["m0"] = ROOT.format("* 2")
    (folder / "models").mkdir(parents=True)
    for name, query in queries.items():
        (folder / f"models/{name}.sql").write_text(query)
    (folder / "profiles.yml").write_text(PROFILE)
    (folder / "dbt_project.yml").write_text("name: p\nprofile: p\nflags: {send_anonymous_usage_stats: false}")
    (folder / ".gitignore").write_text("target\nlogs\nprod\n")
    subprocess.run(["git", "init", "-q"], cwd=folder, check=True)
    return queries


def write_artifacts(folder: Path, compiled: dict, queries: dict[str, str]) -> None:
    """dbt's own manifest with each node made from its first, since ten times the models take it too long."""
    sample, nodes = compiled["nodes"]["model.p.m1"], {}
    for name, query in queries.items():
        parents = [f"model.p.{parent}" for parent in re.findall(r"ref\('(\w+)'\)", query)]
        nodes[f"model.p.{name}"] = sample | {
            "name": name,
            "alias": name,
            "original_file_path": f"models/{name}.sql",
            "raw_code": query,
            "compiled_code": re.sub(r"\{\{ ref\('(\w+)'\) \}\}", r'"wh"."main"."\1"', query),
            "depends_on": {"nodes": parents, "macros": []},
        }
    manifest = json.dumps(compiled | {"nodes": nodes})
    about = {"dbt_schema_version": "https://schemas.getdbt.com/dbt/catalog/v1.json"}
    for path, text in {
        "target/manifest.json": manifest,
        "prod/manifest.json": manifest.replace(ROOT.format("* 2"), ROOT.format("")),
        "prod/catalog.json": json.dumps({"metadata": about, "nodes": {}, "sources": {}}),
    }.items():
        (folder / path).parent.mkdir(exist_ok=True)
        (folder / path).write_text(text)


def cost(folder: Path, *command: str) -> tuple[float, float]:
    """Processor seconds and peak megabytes."""
    with (folder / "out").open("w") as out:
        _, status, usage = os.wait4(subprocess.Popen(command, cwd=folder, stdout=out).pid, 0)
    assert status == 0, command
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 2**10


def check_cost(folder: Path, models: int) -> tuple[float, float]:
    measured = cost(folder, sys.executable, "-m", "changegate", "check", "--state", "prod", "--json")
    assert len(json.loads((folder / "out").read_text())["impacted"]) == models
    return measured


def main(dbt: str) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        small, large = Path(scratch, "small"), Path(scratch, "large")
        queries = write_project(small, MODELS)
        compiling, _ = cost(small, dbt, "compile", "--quiet", "--no-version-check")
        compiled = json.loads((small / "target/manifest.json").read_text())
        write_artifacts(small, compiled, queries)
        write_artifacts(large, compiled, write_project(large, 10 * MODELS))
        (seconds, memory), (more_seconds, more_memory) = (
            check_cost(small, MODELS),
            check_cost(large, 10 * MODELS),
        )
    share, slower, larger = seconds / compiling, more_seconds / seconds, more_memory / memory
    measured = f"{seconds:.1f} s, {share:.2f}×; {memory:.0f} MB"
    print(
        Figure(f"{MODELS:,} models", measured, f"`dbt compile`: {compiling:.1f} s", "Under half", share < 0.5)
    )
    measured = f"{more_seconds:.1f} s, {slower:.1f}×; {more_memory:.0f} MB, {larger:.1f}×"
    print(Figure("Ten times the models", measured, f"{MODELS:,}", "At most 12×", max(slower, larger) <= 12))


if __name__ == "__main__":
    main(sys.argv[1])
