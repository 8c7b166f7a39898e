"""Changes to params.yaml that leave its comments in place."""

import io
import re
from collections.abc import Mapping, Sequence
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.comments import CommentedSeq
from ruamel.yaml.scalarstring import DoubleQuotedScalarString

from testonce.base.errors import UserError
from testonce.base.params import put, read_yaml
from testonce.base.words import quote

_BARE = re.compile(r"(?!(yes|no|on|off|y|n)$)[a-z_][\w./-]*", re.IGNORECASE)  # text in YAML 1.1 too


def assignments(given: Sequence[str]) -> dict[str, Any]:
    """The `-S key=value` of a command line. A value is YAML, or else plain text."""
    found = {}
    for each in given:
        key, equals, text = each.partition("=")
        if not equals:
            raise UserError(f"-S {quote(each)} has no value.", "write -S key=value.")
        try:
            value = read_yaml(text, key)
        except UserError:
            value = text
        misread = " #" in text or (
            isinstance(value, dict | list | None) and not re.match(r"[\[{]|null$", text)
        )
        found[key.strip()] = text if misread else value
    return found


def edited(text: str, changes: Mapping[str, Any]) -> str:
    tree = round_trip().load(text)
    for key, value in changes.items():
        put(tree, key, _styled(value))
        section, _, name = key.rpartition(".")
        comments = getattr(tree.get(section) if section else tree, "ca", None)
        if (
            comments
            and (comment := comments.items.get(name, [None] * 3)[2])
            and comment.value.startswith("#")
        ):
            comment.value, comment.column = f" {comment.value}", 0  # two spaces after the new value
    return dumped(tree)


def round_trip() -> YAML:
    yaml = YAML()
    yaml.preserve_quotes, yaml.width = True, 1 << 20
    yaml.indent(sequence=4, offset=2)
    yaml.representer.add_representer(
        type(None), lambda out, _: out.represent_scalar("tag:yaml.org,2002:null", "null")
    )
    return yaml


def dumped(tree: Any) -> str:
    result = io.StringIO()
    round_trip().dump(tree, result)
    return result.getvalue()


def _styled(value: Any) -> Any:
    if isinstance(value, list | tuple):
        items = CommentedSeq(map(_styled, value))
        items.fa.set_flow_style()
        return items
    if isinstance(value, str) and not _BARE.fullmatch(value):
        return DoubleQuotedScalarString(value)
    return value
