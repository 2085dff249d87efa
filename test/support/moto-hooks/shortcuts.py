"""Spares moto work that it repeats for every request. None of this changes a reply."""

import copy
import functools
import http.client
import logging

import moto.backends
import moto.core.responses
import moto.core.serialize
import moto.core.utils

# It would list its own package folder, and log a line.
services = frozenset(moto.backends.list_of_moto_modules())
moto.backends.list_of_moto_modules = lambda: services
logging.getLogger("werkzeug").setLevel(logging.WARNING)


def wrap(owner, name, wrapper):
    """These are moto's inner parts, and not every version of moto 5 has all of them."""
    if hasattr(owner, name):
        setattr(owner, name, wrapper(getattr(owner, name)))


# It would inspect the handler's class, build the service's model, and respell the same names.
wrap(moto.core.responses, "method_names_from_class", functools.cache)
wrap(moto.core.responses, "get_service_model", functools.cache)
wrap(moto.core.responses, "camelcase_to_underscores", functools.cache)
wrap(moto.core.utils, "camelcase_to_underscores", functools.cache)

from moto.dynamodb.comparisons import ConditionExpressionParser
from moto.dynamodb.models.dynamo_type import DynamoType
from moto.dynamodb.models.table import Table
from moto.dynamodb.parsing.ast_nodes import DepthFirstTraverser


def in_one_partition(query):
    """A query would sort the whole table before it picks out its partition."""

    def narrowed(table, hash_key, *args, **options):
        if hash_key is not None and not table.all_indexes():
            all_items, table = table.items, copy.copy(table)
            table.items = {hash_key: all_items[hash_key]} if hash_key in all_items else {}
        return query(table, hash_key, *args, **options)

    return narrowed


def strings_first(cast):
    """A string would be asked whether it is each of the other types."""
    return property(lambda value: value.value if value.type == "S" else cast.fget(value))


def strings_as_they_are(serialize):
    """A string or a number would be searched, under several spellings, for each of the other types."""

    def direct(serializer, serialized, value, shape, key):
        if key and shape.name == "AttributeValue" and type(value) is dict and len(value) == 1:
            if type(value.get("S", value.get("N"))) is str:
                return serializer._default_serialize(serialized, dict(value), shape, key)
        return serialize(serializer, serialized, value, shape, key)

    return direct


def once_for(key_of):
    """Memoises a method whose result depends only on this key."""

    def wrapper(method):
        known = {}

        def memoised(*args):
            key = key_of(*args)
            if key not in known:
                known[key] = method(*args)
            return known[key]

        return memoised

    return wrapper


wrap(Table, "query", in_one_partition)
wrap(DynamoType, "cast_value", strings_first)
json_serializer = getattr(moto.core.serialize, "BaseJSONSerializer", None)
wrap(json_serializer, "_serialize_type_structure", strings_as_they_are)
wrap(DepthFirstTraverser, "nodes_to_be_processed", once_for(type))
wrap(ConditionExpressionParser, "_lex_one_node", once_for(lambda _parser, text: text))


def parse_headers(stream, _class=http.client.HTTPMessage):
    """Python would run its whole e-mail parser on them."""
    headers = _class()
    while line := stream.readline().decode("latin-1").strip():
        name, _, value = line.partition(":")
        headers.set_raw(name, value.lstrip())
    return headers


http.client.parse_headers = parse_headers
