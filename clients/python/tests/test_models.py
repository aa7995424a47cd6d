"""Every model agrees with the daemon's OpenAPI description."""

import types
import typing
from typing import Any, Literal, NotRequired, TypedDict

import aiohttp
import pytest

from taskbell import models

SCHEMA_NAMES = {"TaskFields": "NewTask"}
JSON_TYPES = {str: "string", int: "integer", float: "number", bool: "boolean"}


@pytest.fixture
async def schemas(served):
    served.start()
    headers = {"Authorization": f"Bearer {served.token}"}
    async with aiohttp.request("GET", f"{served.url}/openapi.json", headers=headers) as response:
        return (await response.json())["components"]["schemas"]


def forms(schema, schemas):
    """The alternatives that `schema` allows, with references followed and the parts of an object joined."""
    if "$ref" in schema:
        return forms(schemas[schema["$ref"].rpartition("/")[2]], schemas)
    if "oneOf" in schema:
        return [form for one in schema["oneOf"] for form in forms(one, schemas)]
    if "allOf" in schema:
        parts = [form for part in schema["allOf"] for form in forms(part, schemas)]
        properties = {name: it for part in parts for name, it in part["properties"].items()}
        return [{"properties": properties, "required": [name for part in parts for name in part.get("required", [])]}]
    return [schema]


def fits(hint, schema, schemas):
    origin, args = typing.get_origin(hint), typing.get_args(hint)
    if origin in (types.UnionType, typing.Union):
        return all(fits(one, schema, schemas) for one in args)

    def fits_form(form):
        if origin is Literal:
            return set(args) == set(form.get("enum", []))
        if origin is list:
            return "items" in form and fits(args[0], form["items"], schemas)
        if typing.is_typeddict(hint):
            return "properties" in form and not faults(hint, form, schemas)
        return hint is Any or (JSON_TYPES[hint] in form.get("type", []) and "enum" not in form)

    return any(map(fits_form, forms(schema, schemas)))


def faults(model, schema, schemas):
    """The fields that the description lacks, types otherwise, or requires where the model does not."""
    (form,) = forms(schema, schemas)
    known, hints = form["properties"], typing.get_type_hints(model)
    wrong = {name for name, hint in hints.items() if name not in known or not fits(hint, known[name], schemas)}
    # The client fills in what these leave out.
    if model not in (models.TaskFields, models.NewTask, models.NewQuestion):
        wrong |= model.__required_keys__ ^ (set(form.get("required", [])) & hints.keys())
    return wrong


async def test_each_model_fits_its_schema(schemas):
    ours = {name: it for name, it in vars(models).items() if typing.is_typeddict(it)}
    found = {name: faults(it, schemas[SCHEMA_NAMES.get(name, name)], schemas) for name, it in ours.items()}
    assert "Outgoing" in found
    assert {name: fields for name, fields in found.items() if fields} == {}


async def test_a_model_that_has_drifted_is_caught(schemas):
    class Drifted(TypedDict):
        result: Literal["sent"]
        retryAfterMs: NotRequired[str]
        reason: str
        colour: NotRequired[str]

    assert faults(Drifted, schemas["Settlement"], schemas) == {"result", "retryAfterMs", "reason", "colour"}
