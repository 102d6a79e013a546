"""Loads the Jinja templates."""

import re
from functools import cache, partial
from typing import Any

from jinja2 import Environment, PackageLoader, StrictUndefined

from changegate.review.words import owner_name
from changegate.schema.recipes.quoting import dollar_quoted, literal, one_line


def _code(text: object) -> str:
    """Markdown that shows any text as it is, in a table too."""
    flat = one_line(text).replace("|", "\\|")
    ticks = "`" * (max(map(len, re.findall("`+", flat)), default=0) + 1)
    return f"{ticks} {flat} {ticks}" if len(ticks) > 1 else f"`{flat}`"


def _fenced(sql: str) -> str:
    fence = "`" * max(3, max(map(len, re.findall("`+", sql)), default=0) + 1)
    return f"{fence}sql\n{sql.strip()}\n{fence}"


@cache
def _environment(dialect: str) -> Environment:
    environment = Environment(
        loader=PackageLoader("changegate.schema.recipes"),
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.globals["dialect"] = dialect
    environment.filters.update(
        literal=partial(literal, dialect=dialect),
        dollar_quoted=dollar_quoted,
        one_line=one_line,
        owner_name=owner_name,
        code=_code,
        fenced=_fenced,
    )
    return environment


def render(template: str, dialect: str, **values: Any) -> str:
    return _environment(dialect).get_template(template).render(values).strip() + "\n"


def has_recipe(recipe: str, dialect: str) -> bool:
    return f"{recipe}.sql.j2" in _environment(dialect).list_templates()


def render_part(recipe: str, part: str, dialect: str, step: object) -> str:
    """A recipe defines the macros in which it differs from postponing the change."""
    for name in (recipe, "postpone"):
        if macro := getattr(_environment(dialect).get_template(f"{name}.sql.j2").module, part, None):
            return str(macro(step)).strip()
    return ""
