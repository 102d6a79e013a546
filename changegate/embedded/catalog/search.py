"""Finding entities by words and filters."""

import re
from collections.abc import Callable, Iterable, Mapping, Sized

from changegate.catalog.relationships import Json
from changegate.catalog.urns import key_of
from changegate.embedded.catalog import properties
from changegate.embedded.catalog.entity import TYPES, Entities, Entity, typed
from changegate.errors import BadInput

RESULT_WINDOW = 10_000
_COUNT_WHEN_OVER = 5_000
_UNSEARCHED = ("assertion", "dataPlatform", "post", "query", "schemaField", "structuredProperty")


def _linked(*relationships: str) -> Callable[[Entity], list[str]]:
    return lambda entity: [
        urn for name in relationships for urn in entity.others.links(name).get(entity.urn, ())
    ]


_INDEXED: dict[str, Callable[[Entity], Iterable[str]]] = {
    "urn": lambda entity: [entity.urn],
    "_entityType": lambda entity: [entity.entity_type],
    "name": lambda entity: [properties.name(entity)],
    "removed": lambda entity: [str(entity.removed).lower()],
    "platform": lambda entity: [platform.urn] if (platform := properties.platform(entity)) else [],
    "platformInstance": lambda entity: filter(None, [entity.aspect("dataPlatformInstance").get("instance")]),
    "origin": lambda entity: key_of(entity.urn)[2:3],
    "typeNames": lambda entity: entity.aspect("subTypes").get("typeNames", ()),
    "state": lambda entity: filter(None, [entity.aspect("documentInfo").get("status", {}).get("state")]),
    "container": lambda entity: entity.aspect("container").values(),
    "tags": _linked("TaggedWith"),
    "glossaryTerms": _linked("TermedWith"),
    "owners": _linked("OwnedBy"),
    "domains": _linked("AssociatedWith"),
    "upstreams": _linked("DownstreamOf"),
    "displayName": lambda entity: filter(None, [properties.stated(entity).get("displayName")]),
    "email": lambda entity: filter(None, [properties.stated(entity).get("email")]),
    "relatedAssets": _linked("RelatedAsset"),
}

_CONDITIONS: dict[str, Callable[[str, str], bool]] = {
    "EQUAL": lambda have, wanted: have == wanted,
    "IN": lambda have, wanted: have == wanted,
    "IEQUAL": lambda have, wanted: have.lower() == wanted.lower(),
    "CONTAIN": lambda have, wanted: wanted.lower() in have.lower(),
    "START_WITH": lambda have, wanted: have.lower().startswith(wanted.lower()),
    "END_WITH": lambda have, wanted: have.lower().endswith(wanted.lower()),
}


def allowed_count(asked: Json) -> int:
    """DataHub lowers a count that is too large without saying so."""
    count: int = asked.get("count", 10)
    return _COUNT_WHEN_OVER if count > RESULT_WINDOW else count


def counted(found: Sized) -> int:
    """DataHub's index stops counting at the result window."""
    return min(len(found), RESULT_WINDOW)


def matches(entity: Entity, asked: Json, extra: Mapping[str, str] = {}) -> bool:
    groups = [group.get("and", ()) for group in asked.get("orFilters", ())]
    if groups and not any(all(_passes(entity, rule, extra) for rule in group) for group in groups):
        return False
    if asked.get("types") and entity.entity_type not in asked["types"]:
        return False
    if entity.removed and not asked.get("searchFlags", {}).get("includeSoftDeleted"):
        return False
    return _has_words(entity, asked.get("query", "*"))


def search(entities: Entities, asked: Json) -> Json:
    window = {"start": asked.get("start", 0), "count": allowed_count(asked)}
    if sum(window.values()) > RESULT_WINDOW:
        raise BadInput(f"The result window is too large: start + count must be at most {RESULT_WINDOW}")
    found = _found(entities, asked)
    rows = _rows(found[window["start"] :][: window["count"]])
    return typed(
        "SearchResults", window, searchResults=rows, count=len(rows), total=counted(found), facets=[]
    )


def scroll(entities: Entities, asked: Json) -> Json:
    found = _found(entities, asked)
    hits = [one for one in found if one.urn > asked.get("scrollId", "")][: allowed_count(asked)]
    after = hits[-1].urn if hits and len(hits) == allowed_count(asked) else None
    rows = _rows(hits)
    return typed(
        "ScrollResults", searchResults=rows, count=len(rows), total=counted(found), nextScrollId=after
    )


def _rows(hits: list[Entity]) -> list[Json]:
    """DataHub drops the hits that are gone from its database, after it has counted them."""
    return [typed("SearchResult", entity=one, matchedFields=[]) for one in hits if one.exists]


def _found(entities: Entities, asked: Json) -> list[Entity]:
    wanted = asked.get("types")
    kinds = [
        kind for kind, (_, name) in TYPES.items() if (name in wanted if wanted else kind not in _UNSEARCHED)
    ]
    candidates = (entities[urn] for urn in entities.store.indexed(kinds))
    return [one for one in candidates if matches(one, asked)]


def _passes(entity: Entity, rule: Json, extra: Mapping[str, str]) -> bool:
    field, condition = rule["field"].removesuffix(".keyword"), rule.get("condition", "EQUAL")
    # As in DataHub's index, a field that nothing fills in matches nothing.
    have = [extra[field]] if field in extra else list(_INDEXED.get(field, lambda _: ())(entity))
    if condition == "EXISTS":
        return bool(have) != bool(rule.get("negated"))
    if condition not in _CONDITIONS:
        raise BadInput(f"The embedded catalog does not support the filter condition {condition}")
    wanted = rule.get("values") or [rule.get("value", "")]
    return any(_CONDITIONS[condition](one, other) for one in have for other in wanted) != bool(
        rule.get("negated")
    )


def _has_words(entity: Entity, query: str) -> bool:
    if query == "*":
        return True
    alternatives = [re.findall(r"[^\W_]+", part.lower()) for part in query.removeprefix("/q").split(" OR ")]
    if not any(alternatives):
        return True
    stated = properties.stated(entity)
    words = [
        entity.urn,
        *(str(stated.get(name, "")) for name in ("name", "title", "description", "contents")),
    ]
    text = " ".join(words).lower()
    return any(all(word in text for word in wanted if word != "and") for wanted in alternatives)
