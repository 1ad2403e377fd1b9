"""GitHub's published schemas, as githubkit ships them. They fill in and check the stand-in's traffic."""

import functools
import json
import types
import typing
from datetime import datetime

from pydantic import BaseModel


@functools.cache
def _model(name):
    from githubkit_schemas.latest import models

    return getattr(models, name)


def example(name, /, **fields):
    """A valid body: `fields`, and a blank for everything else that the schema requires."""
    body = _filled(_model(name), fields)
    check(name, body)
    return body


def check(name, body):
    """Stricter than the schema, which lets unknown keys pass."""
    model = _model(name)
    model.model_validate_json(json.dumps(body))
    unknown = set(body) - {field.alias or key for key, field in model.model_fields.items()}
    if unknown:
        raise ValueError(f"{name} has no {sorted(unknown)}")


def _filled(model, given):
    body = dict(given)
    for key, field in model.model_fields.items():
        name = field.alias or key
        if isinstance(given.get(name), dict) and (inner := _inner_model(field.annotation)):
            body[name] = _filled(inner, given[name])
        elif name not in given and field.is_required():
            body[name] = _blank(field.annotation)
    return body


def _inner_model(kind):
    if isinstance(kind, type) and issubclass(kind, BaseModel):
        return kind
    return next(filter(None, map(_inner_model, typing.get_args(kind))), None)


def _blank(kind):
    origin, members = typing.get_origin(kind), typing.get_args(kind)
    if origin in (typing.Union, types.UnionType):
        return None if type(None) in members else _blank(members[0])
    if origin is typing.Literal:
        return members[0]
    if origin is typing.Annotated:
        return _blank(members[0])
    if origin is list:
        return []
    if issubclass(kind, BaseModel):
        return _filled(kind, {})
    return "2020-01-01T00:00:00Z" if kind is datetime else kind()
