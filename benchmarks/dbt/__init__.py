"""Seeded edits to dbt projects, judged by `check --state` and by `dbt build` on DuckDB."""
