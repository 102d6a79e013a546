"""Checks GraphQL traffic against the schema of a real DataHub."""

import json
from functools import cache

import graphql

from changegate.embedded.catalog.entity import TYPES


class Conformance:
    """A `requests` response hook. A reply conforms if the real schema, fed with it, gives the same reply."""

    def __init__(self, schema_file):
        introspection = json.loads(schema_file.read_text())
        self.schema = graphql.build_client_schema(introspection.get("data", introspection))
        self.checked = 0
        self.faults = []
        self._parsed = cache(self._parse)

    def __call__(self, response, **_):
        if response.url.endswith("/api/graphql") and response.ok:
            self.faults += self.faults_in(json.loads(response.request.body), response.json().get("data"))
            self.checked += 1

    def faults_in(self, request, data):
        document, faults = self._parsed(request["query"])
        if faults or data is None:
            return faults
        result = graphql.execute_sync(
            self.schema,
            document,
            root_value=data,
            variable_values=request.get("variables"),
            operation_name=request.get("operationName"),
            field_resolver=lambda parent, info, **_: parent[info.path.key],
            type_resolver=self._type_of,
        )
        if result.errors:
            return [f"{error.message} at {error.path}" for error in result.errors]
        return [] if result.data == data else [f"not as DataHub gives it: {_difference(result.data, data)}"]

    def _parse(self, query):
        document = graphql.parse(query)
        return document, [error.message for error in graphql.validate(self.schema, document)]

    def _type_of(self, value, _, abstract):
        if "__typename" in value:
            return value["__typename"]
        if "urn" in value:
            return TYPES[value["urn"].split(":")[2]][0]
        possible = self.schema.get_possible_types(abstract)
        return next(one.name for one in possible if value.keys() <= one.fields.keys())


def _difference(expected, given):
    if isinstance(expected, dict) and isinstance(given, dict) and expected.keys() == given.keys():
        key = next(key for key in expected if expected[key] != given[key])
        return f"{key}.{_difference(expected[key], given[key])}"
    if isinstance(expected, list) and isinstance(given, list):
        return next(_difference(a, b) for a, b in zip(expected, given, strict=True) if a != b)
    return f"{expected!r:.200} != {given!r:.200}"
