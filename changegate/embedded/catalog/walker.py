"""Answers a GraphQL query by walking its selections. DataHub's schema is not needed, and not shipped.

A value is a scalar, a list, a dict with a `__typename`, a `Resolvable`, or a function of a field's arguments.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import lru_cache
from typing import Any

from graphql import GraphQLError, Undefined, parse, value_from_ast_untyped
from graphql.language import ast

from changegate.catalog.relationships import Json
from changegate.errors import BadInput

_INTERFACES = ("Entity", "EntityWithRelationships")


class Resolvable(ABC):
    typename: str

    @abstractmethod
    def resolve(self, field: str) -> Any: ...


class _Selected:
    """One key of a reply: the fields of that name, merged."""

    def __init__(self, node: ast.FieldNode, fragments: dict[str, ast.FragmentDefinitionNode]) -> None:
        self.name = node.name.value
        self.arguments = node.arguments or ()
        self.selections: list[ast.SelectionNode] = []
        self._fragments = fragments
        self._by_type: dict[str, dict[str, _Selected]] = {}

    def below(self, typename: str) -> dict[str, "_Selected"]:
        if typename not in self._by_type:
            merged: dict[str, _Selected] = {}
            for node in self._fields(self.selections, typename):
                key = (node.alias or node.name).value
                selected = merged.setdefault(key, _Selected(node, self._fragments))
                selected.selections += node.selection_set.selections if node.selection_set else ()
            self._by_type[typename] = merged
        return self._by_type[typename]

    def _fields(self, selections: Sequence[ast.SelectionNode], typename: str) -> Iterator[ast.FieldNode]:
        for node in selections:
            if getattr(node, "directives", None):
                raise BadInput("The embedded catalog does not support GraphQL directives")
            if isinstance(node, ast.FieldNode):
                yield node
                continue
            fragment = self._fragments[node.name.value] if isinstance(node, ast.FragmentSpreadNode) else node
            assert isinstance(fragment, ast.InlineFragmentNode | ast.FragmentDefinitionNode)
            if not fragment.type_condition or fragment.type_condition.name.value in (typename, *_INTERFACES):
                yield from self._fields(fragment.selection_set.selections, typename)


def answer(root: Resolvable, query: str, operation: str | None, variables: Json) -> Json:
    selected, defaults = _operation(query, operation)
    data: Json = _Walk(defaults | variables).complete(root, selected)
    return data


@lru_cache(maxsize=64)
def _operation(query: str, name: str | None) -> tuple[_Selected, Json]:
    try:
        definitions = parse(query, no_location=True).definitions
    except GraphQLError as error:
        raise BadInput(f"InvalidSyntax: {error.message}") from error
    fragments = {
        node.name.value: node for node in definitions if isinstance(node, ast.FragmentDefinitionNode)
    }
    operations = [
        node
        for node in definitions
        if isinstance(node, ast.OperationDefinitionNode) and name in (None, node.name and node.name.value)
    ]
    if len(operations) != 1 or operations[0].operation is not ast.OperationType.QUERY:
        raise BadInput("The embedded catalog answers one query at a time, and no mutations")
    selected = _Selected(ast.FieldNode(name=ast.NameNode(value="query")), fragments)
    selected.selections += operations[0].selection_set.selections
    defaults = {
        node.variable.name.value: value_from_ast_untyped(node.default_value)
        for node in operations[0].variable_definitions or ()
        if node.default_value
    }
    return selected, defaults


class _Walk:
    def __init__(self, variables: Json) -> None:
        self._variables = variables
        self._arguments: dict[_Selected, Json] = {}
        # Owners, tags and platforms recur on every row.
        self._done: dict[tuple[Resolvable, _Selected], Json] = {}

    def complete(self, value: Any, selected: _Selected) -> Any:
        if callable(value):
            value = value(self._arguments_of(selected))
        if value is None or not selected.selections:
            return value
        if isinstance(value, list):
            return [self.complete(item, selected) for item in value]
        if isinstance(value, Resolvable):
            if (value, selected) not in self._done:
                self._done[value, selected] = {
                    key: value.typename
                    if field.name == "__typename"
                    else self.complete(value.resolve(field.name), field)
                    for key, field in selected.below(value.typename).items()
                }
            return self._done[value, selected]
        if not isinstance(value, dict):
            raise BadInput(f"The embedded catalog cannot answer the fields of {selected.name}")
        below = selected.below(value.get("__typename", ""))
        return {key: self.complete(value.get(field.name), field) for key, field in below.items()}

    def _arguments_of(self, selected: _Selected) -> Json:
        if selected not in self._arguments:
            self._arguments[selected] = _given(
                {
                    arg.name.value: value_from_ast_untyped(arg.value, self._variables)
                    for arg in selected.arguments
                }
            )
        return self._arguments[selected]


def _given(value: Any) -> Any:
    """Without the arguments that are null or were left out."""
    if isinstance(value, dict):
        return {
            key: _given(item) for key, item in value.items() if item is not None and item is not Undefined
        }
    return [_given(item) for item in value] if isinstance(value, list) else value
