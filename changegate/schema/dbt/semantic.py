"""Puts semantic models and metrics in terms that the rest can judge."""

import json
import re
from collections.abc import Mapping

from changegate.schema.dbt.artifacts import Json

MODEL = "dbt_semantic_input"  # stands for the semantic model's one parent
_AGGREGATES = {
    "sum": "sum",
    "average": "avg",
    "median": "median",
    "min": "min",
    "max": "max",
    "count": "count",
}


def semantic_sql(entry: Json, metrics: Mapping[str, Json]) -> str:
    """A query with a column for each entity, dimension and measure."""
    elements = [element for key in ("entities", "dimensions", "measures") for element in entry.get(key) or ()]
    # Since dbt 1.12 a simple metric may hold its own measure.
    for metric in metrics.values():
        parameters = metric.get("type_params") or {}
        measure = parameters.get("metric_aggregation_params") or {}
        if measure.get("semantic_model") == entry["name"]:
            expression = measure.get("expr") or parameters.get("expr")
            elements.append({"name": metric["name"], "expr": expression, "agg": measure.get("agg")})
    items = []
    for element in elements:
        value = f"({element.get('expr') or element['name']}\n)"
        function = _AGGREGATES.get(element.get("agg"))
        items.append(f"{f'{function}{value} over ()' if function else value} as element_{element['name']}")
    return f"select {', '.join(items) or '1'} from {MODEL}"


def elements_used(metric: Json) -> tuple[str, ...]:
    """Its measures, and the dimensions and entities of its filters."""
    parameters = metric.get("type_params") or {}
    measures = [*(parameters.get("input_measures") or ()), parameters.get("measure")]
    names = [measure["name"] for measure in measures if measure]
    names += [metric["name"]] if parameters.get("metric_aggregation_params") else []
    filtered = re.findall(r"(?:Dimension|Entity)\(\W*(\w+)", json.dumps([parameters, metric.get("filter")]))
    names += [part for name in filtered for part in name.split("__")]
    return tuple(dict.fromkeys(f"element_{name.lower()}" for name in names))
