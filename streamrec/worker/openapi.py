"""The OpenAPI schema, generated from the types that the worker decodes and encodes."""

from importlib.metadata import version
from typing import Annotated, Any, Literal

import msgspec
from msgspec import Meta

from streamrec import api
from streamrec.events.schema import DEFAULT_TYPE, PUBLIC_TYPES, RULES
from streamrec.parameters import Form, parameters_of

Schema = dict[str, Any]

_REFERENCE = "#/components/schemas/{name}"
_ERRORS = {
    "400": "The request is malformed or past a limit.",
    "401": "The API key is missing or wrong.",
    "403": "The key may only query, or a keyless worker was called from another origin.",
    "408": "The body did not arrive whole.",
    "413": "The body is too large.",
    "429": "Too many writes or backups are under way.",
    "503": "No model is loaded yet, or the event log is away.",
}

_Event: Any = msgspec.defstruct(
    "Event",
    [
        ("type", Literal[PUBLIC_TYPES], DEFAULT_TYPE),
        *((field, rule.documented | None, None) for field, rule in RULES.items()),
    ],
    namespace={
        "__doc__": "One event. Its `type` decides which fields it needs; others are ignored."
    },
)
_EVENTS = Annotated[list[_Event], Meta(max_length=api.MAX_EVENTS)] | _Event


def openapi_schema() -> Schema:
    types: list[Any] = [_EVENTS, api.WriteOptions, api.WriteAnswer, api.ErrorAnswer]
    types += [one for each in api.QUERIES.values() for one in (each.query, each.answer)]
    references, components = msgspec.json.schema_components(types, ref_template=_REFERENCE)

    def content(of: Any) -> Schema:
        return {"content": {"application/json": {"schema": references[types.index(of)]}}}

    def operation(name: str, summary: str, answers: Schema) -> Schema:
        errors = {
            status: {"description": text, **content(api.ErrorAnswer)}
            for status, text in _ERRORS.items()
        }
        for status in ("414", "431"):  # from the HTTP server itself
            errors[status] = {"description": "The URL is too long; use a POST."}
        return {"operationId": name, "summary": summary, "responses": answers | errors}

    paths: dict[str, Schema] = {}
    for method, path, name in api.QUERY_ROUTES:
        query, answer = api.QUERIES[name].query, api.QUERIES[name].answer
        described = components[query.__name__]
        answers = {"200": {"description": "The answer.", **content(answer)}}
        paths.setdefault(path, {})[method.lower()] = operation(
            f"{method.lower()}_{name}", described["description"], answers
        ) | (
            {"parameters": _parameters(query, described)}
            if method == "GET"
            else {"requestBody": {"required": True, **content(query)}}
        )

    written = {
        "200": {"description": "The answers reflect the events.", **content(api.WriteAnswer)},
        "202": {"description": "The log holds the events.", **content(api.WriteAnswer)},
    }
    paths["/v1/events"] = {
        "post": operation("post_events", "Write one event or a list, all or none.", written)
        | {
            "parameters": _parameters(api.WriteOptions, components["WriteOptions"]),
            "requestBody": {"required": True, **content(_EVENTS)},
        }
    }
    file = {"200": {"description": "A backup file.", "content": {"application/octet-stream": {}}}}
    paths["/v1/backup"] = {"get": operation("get_backup", "The model with its offsets.", file)}
    return {
        "openapi": "3.1.0",
        "info": {"title": "streamrec", "version": version("streamrec")},
        "paths": paths,
        "security": [{"key": []}, {}],
        "components": {
            "schemas": components,
            "securitySchemes": {"key": {"type": "http", "scheme": "bearer"}},
        },
    }


def _parameters(query: type[api.Query], described: Schema) -> list[Schema]:
    """As a URL carries them: it has no null, and an object is JSON text."""
    listed = []
    for parameter in parameters_of(query):
        schema = described["properties"][parameter.name]
        forms = [one for one in schema.get("anyOf", [schema]) if one.get("type") != "null"]
        value: Schema = {"schema": forms[0] if len(forms) == 1 else {"anyOf": forms}}
        if parameter.form is Form.JSON:
            value = {"content": {"application/json": value}}
        named = {"name": parameter.name, "in": "query", "required": parameter.required}
        listed.append(named | {"description": parameter.about} | value)
    return listed
