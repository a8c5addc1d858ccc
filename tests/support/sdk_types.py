"""Reads the providers' own request types: to judge a body by them, and to make values that use every field."""

import types
from collections import abc
from functools import cache
from typing import Annotated, Any, Literal, NotRequired, Required, Union, get_args, get_origin

from typing_extensions import TypeAliasType, get_type_hints, is_typeddict

LISTS = (list, abc.Iterable, abc.Sequence)


@cache
def request_type(profile):
    if profile == "anthropic":
        from anthropic.types.beta.message_create_params import MessageCreateParamsBase as Request
    elif profile == "openai-responses":
        from openai.types.responses.response_create_params import ResponseCreateParamsBase as Request
    elif profile == "mistral":
        from mistralai.client.models import ChatCompletionRequestTypedDict as Request
    else:
        from openai.types.chat.completion_create_params import CompletionCreateParamsBase as Request
    return Request


def validate(body, profile, allowed=()):
    """Raises AssertionError for a missing field, a wrong type, or a field that neither the SDK nor `allowed` has."""
    for key, values in body.items():
        for value in [[one] for one in values] if isinstance(values, list) else [values]:
            assert fits(value, fields(request_type(profile))[key], allowed), (key, value)


@cache
def fields(kind):
    return get_type_hints(kind, include_extras=True)


def options(kind):
    """The members of a union, without their wrappers."""
    origin = get_origin(kind)
    if isinstance(kind, TypeAliasType):
        return options(kind.__value__)
    if isinstance(origin, TypeAliasType):
        # Mistral's `Nullable[T]`.
        return [*options(get_args(kind)[0]), type(None)]
    if origin in (Annotated, Required, NotRequired):
        return options(get_args(kind)[0])
    if origin in (Union, types.UnionType):
        return [one for member in get_args(kind) for one in options(member)]
    return [kind]


def fits(value, kind, allowed=()):
    return any(_fits(value, one, allowed) for one in options(kind))


def _fits(value, kind, allowed):
    if is_typeddict(kind):
        known = fields(kind)
        needed = {key for key, hint in known.items() if get_origin(hint) is Required}
        if kind.__total__:
            needed = {key for key, hint in known.items() if get_origin(hint) is not NotRequired}
        return (
            isinstance(value, dict)
            and needed <= set(value) <= {*known, *allowed}
            and all(fits(value[key], known[key], allowed) for key in value if key in known)
        )
    if get_origin(kind) is Literal:
        return value in get_args(kind)
    if _is_list(kind):
        return isinstance(value, list) and all(fits(one, get_args(kind)[0], allowed) for one in value)
    return kind is Any or isinstance(value, int | float if kind is float else get_origin(kind) or kind)


def _is_list(kind):
    return get_origin(kind) in LISTS or "SequenceNotStr" in str(get_origin(kind))


def examples(kind, without=(), depth=0):
    """Values that have every field, and between them every member of every union near the top."""
    found = [value for one in options(kind) for value in _examples(one, without, depth)]
    return found if depth < 4 else found[:1]


def _examples(kind, without, depth):
    if is_typeddict(kind):
        choices = {key: examples(hint, without, depth + 1) for key, hint in fields(kind).items() if key not in without}
        choices = {key: values for key, values in choices.items() if values}
        most = max(map(len, choices.values()), default=1)
        return [{key: values[n % len(values)] for key, values in choices.items()} for n in range(most)]
    if get_origin(kind) is Literal:
        return [get_args(kind)[0]]
    if _is_list(kind):
        return [[value] for value in examples(get_args(kind)[0], without, depth + 1)] if depth < 8 else [[]]
    if get_origin(kind) is dict or kind in (object, Any):
        return [{"type": "object"}]
    return {str: ["sample"], int: [3], float: [0.5], bool: [True]}.get(kind, [])
