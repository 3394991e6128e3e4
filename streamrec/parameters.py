"""Reading a query: from JSON, or from the texts of a URL or a command line."""

import re
from collections.abc import Iterable, Iterator
from enum import Enum, auto
from typing import Any, Generic, NamedTuple, TypeVar
from urllib.parse import unquote_plus

import msgspec
from msgspec import inspect

from streamrec.api import MAX_RULE_BYTES, Query
from streamrec.errors import InvalidInput
from streamrec.events.fields import ACTIONS

Q = TypeVar("Q", bound=Query)

_BOOLEANS = ("true", "false", "1", "0")
_WORD = re.compile(r'[^\s,"\[\]]+')
_UNKNOWN_PARAMETER = re.compile(r"Object contains unknown field `[^`]*`")
_UNKNOWN_ACTION = re.compile(r"Invalid enum value .* - at `\$\.include_seen\[\d\]`")


class Form(Enum):
    TEXT = auto()
    NUMBER = auto()
    FLAG = auto()
    LIST = auto()  # is repeated for each value, since an id may hold a comma
    JSON = auto()  # an object, or a list of objects
    FLAG_OR_WORDS = auto()  # true, false, or words: repeated, with commas, or as JSON


class Parameter(NamedTuple):
    name: str
    form: Form
    about: str
    required: bool
    default: Any


def parameters_of(query_type: type[Query]) -> list[Parameter]:
    parameters = []
    for field in msgspec.structs.fields(query_type):
        parts = list(_parts(inspect.type_info(field.type)))
        schemas = (part.extra_json_schema for part in parts if isinstance(part, inspect.Metadata))
        about = next((schema.get("description", "") for schema in schemas if schema), "")
        default = None if field.required else field.default
        parameters.append(Parameter(field.name, _form(parts), about, field.required, default))
    return parameters


def _parts(info: inspect.Type) -> Iterator[inspect.Type]:
    """A type, and all that it is made of."""
    yield info
    match info:
        case inspect.Metadata(type=inner) | inspect.ListType(item_type=inner):
            yield from _parts(inner)
        case inspect.UnionType():
            for member in info.types:
                yield from _parts(member)


def _form(parts: list[inspect.Type]) -> Form:
    kinds = set(map(type, parts))
    if kinds & {inspect.DictType, inspect.StructType}:
        return Form.JSON
    if inspect.ListType in kinds:
        return Form.FLAG_OR_WORDS if inspect.BoolType in kinds else Form.LIST
    if inspect.BoolType in kinds:
        return Form.FLAG
    return Form.TEXT if kinds & {inspect.StrType, inspect.LiteralType} else Form.NUMBER


class QueryDecoder(Generic[Q]):
    """Raises `InvalidInput`, which names the parameter, or `msgspec.DecodeError` for bad JSON."""

    def __init__(self, query_type: type[Q]) -> None:
        self._type = query_type
        forms = {parameter.name: parameter.form for parameter in parameters_of(query_type)}
        self._repeated = {
            name for name, form in forms.items() if form in (Form.LIST, Form.FLAG_OR_WORDS)
        }
        self._readers = [(name, _READERS[form]) for name, form in forms.items() if form in _READERS]
        self._decode = msgspec.json.Decoder(query_type).decode
        rules = [name for name, form in forms.items() if form is Form.JSON and name != "ratings"]
        unread = [(name, msgspec.Raw, msgspec.Raw()) for name in rules]
        self._decode_unread = msgspec.json.Decoder(msgspec.defstruct("Unread", unread)).decode

    def from_json(self, text: bytes | msgspec.Raw) -> Q:
        # A rule may hold any JSON, and building megabytes of that would hold up other queries.
        if len(text) > MAX_RULE_BYTES:
            for name, rule in msgspec.structs.asdict(self._decode_unread(text)).items():
                if len(rule) > MAX_RULE_BYTES:
                    raise InvalidInput(f"`{name}` may hold {MAX_RULE_BYTES:,} bytes")
        try:
            return self._decode(text)
        except msgspec.ValidationError as error:
            raise self._with_choices(error) from None

    def from_url(self, query_string: str) -> Q:
        pairs = []
        # Not `parse_qsl`, which takes as long as a prediction.
        for pair in filter(None, query_string.split("&")):
            name, _, value = pair.partition("=")
            if "%" in pair or "+" in pair:
                name, value = (unquote_plus(text, errors="strict") for text in (name, value))
            pairs.append((name, value))
        return self.from_pairs(pairs)

    def from_pairs(self, pairs: Iterable[tuple[str, str]]) -> Q:
        fields: dict[str, Any] = {}
        for name, value in pairs:
            if name in self._repeated:
                fields.setdefault(name, []).append(value)
            elif name in fields:
                raise InvalidInput(f"`{name}` is given more than once")
            else:
                fields[name] = value
        for name, read in self._readers:
            if name in fields:
                fields[name] = read(name, fields[name])
        try:
            return msgspec.convert(fields, self._type, strict=False)
        except msgspec.ValidationError as error:
            raise self._with_choices(error) from None

    def _with_choices(self, error: msgspec.ValidationError) -> InvalidInput:
        """msgspec names a misspelt word, but not the words that would do."""
        message = str(error)
        if _UNKNOWN_PARAMETER.fullmatch(message):
            message += f"; the parameters are: {', '.join(self._type.__struct_fields__) or 'none'}"
        elif _UNKNOWN_ACTION.fullmatch(message):
            message += f"; the actions are: {', '.join(ACTIONS)}"
        return InvalidInput(message)


def _read_json(name: str, text: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except RecursionError:
        raise InvalidInput(f"`{name}` is nested too deep") from None
    except (msgspec.DecodeError, UnicodeError) as error:
        raise InvalidInput(f"`{name}` must be JSON text. {error}") from None


def _read_flag_or_words(_: str, texts: list[str]) -> str | list[str]:
    words = [word for text in texts for word in _WORD.findall(text)]
    return words[0] if len(words) == 1 and words[0].lower() in _BOOLEANS else words


_READERS: dict[Form, Any] = {Form.JSON: _read_json, Form.FLAG_OR_WORDS: _read_flag_or_words}
