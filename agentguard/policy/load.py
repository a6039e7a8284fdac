"""Read a policy strictly. Every error names the file, the place and the fix."""

import os
import re
from collections.abc import Mapping
from difflib import get_close_matches
from pathlib import Path
from typing import Any, ClassVar

import msgspec
import yaml

from agentguard.errors import InputError
from agentguard.policy.model import Mode, Policy

PolicySource = Policy | Mapping[str, Any] | str | os.PathLike[str] | None
_SCALARS = {
    "bool": "(?i:true|false)",
    "null": "null|Null|NULL|~|",
    "int": "[-+]?(?:0|[1-9][0-9_]*)",
    "float": r"[-+]?(?:0|[1-9][0-9_]*)?\.[0-9]+(?:[eE][-+]?[0-9]+)?|[-+]?[1-9][0-9]*[eE][-+]?[0-9]+|[-+]?\.inf|\.nan",
    "merge": "<<",
}
"""Any other plain word is text. YAML 1.1 would read `off` as false, `0500` as 320 and `1:30` as 90."""


class _Loader(yaml.CSafeLoader):
    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        None: [(f"tag:yaml.org,2002:{tag}", re.compile(rf"(?:{rule})\Z")) for tag, rule in _SCALARS.items()]
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, value in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                raise _Refused(f"duplicate key {key.value!r}. Merge the two entries", key.start_mark)
            if value.value == "" and value.tag.endswith("null"):  # an emptied `allow:` would allow everything
                raise _Refused(f"{key.value!r} has no value. Give it one, or remove it", key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


class _Refused(yaml.MarkedYAMLError):
    def __init__(self, problem: str, mark: Any) -> None:
        super().__init__(problem=problem, problem_mark=mark)


def load_policy(source: PolicySource, mode: Mode | None = None) -> Policy:
    """From a YAML file or a mapping of the same shape. None gives the built-in policy."""
    if mode is not None:
        return _convert(msgspec.to_builtins(load_policy(source)) | {"mode": mode}, "policy", None)
    if source is None:
        return Policy()
    if isinstance(source, Policy):  # its constructor checks no types
        return _convert(msgspec.to_builtins(source), "policy", None)
    if isinstance(source, Mapping):
        return _convert(source, "policy", None)
    path = Path(source)
    try:
        return parse_policy(path.read_bytes(), path)
    except OSError as error:
        raise InputError(f"Cannot read the policy {path}: {error.strerror}.") from None


def parse_policy(text: bytes, path: Path) -> Policy:
    """From a file's bytes, in UTF-8 or, with a byte-order mark, UTF-16. Its own paths start beside `path`."""
    try:
        data = yaml.load(text, _Loader)
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        fix = "" if isinstance(error, _Refused) else " Check the YAML there, and indent with spaces."
        raise InputError(f"{path}{line}: {error.problem}.{fix}") from None
    except (yaml.YAMLError, ValueError):
        raise InputError(
            f"{path} is not plain text, or holds a control character. Save it as UTF-8."
        ) from None
    if data is None:
        raise InputError(f"{path} is empty. Write `version: 1` in it to use the built-in policy.")
    return _anchor(_convert(data, str(path), text), path.absolute().parent)


def _anchor(policy: Policy, folder: Path) -> Policy:
    """Paths in a policy file start from the file's own folder."""
    workspace = policy.workspace and str(folder / os.path.expanduser(policy.workspace))
    intent = str(folder / policy.intent) if policy.intent.endswith(".safetensors") else policy.intent
    trust = policy.trust.starting_at(str(folder))
    return msgspec.structs.replace(policy, workspace=workspace, intent=intent, trust=trust)


def _convert(data: Any, name: str, text: bytes | None) -> Policy:
    try:
        return msgspec.convert(data, Policy)
    except UnicodeEncodeError:
        raise InputError(f"{name} holds a lone surrogate, which is not text.") from None
    except msgspec.ValidationError:
        keys, problem = _diagnose(data, msgspec.inspect.type_info(Policy), Policy)
    tree = yaml.compose(text, _Loader) if text else None
    line = f", line {_line(tree, keys)}" if tree else ""
    place = f" at `{'.'.join(map(str, keys))}`" if keys else ""
    raise InputError(f"{name}{line}{place}: {problem}.")


def _diagnose(data: Any, info: msgspec.inspect.Type, annotation: Any) -> tuple[list[Any], str]:
    """Descend to the innermost bad value, because msgspec's own path leaves out mapping keys."""
    options = info.types if isinstance(info, msgspec.inspect.UnionType) else (info,)
    for option in options if isinstance(data, Mapping) else ():
        if isinstance(option, msgspec.inspect.StructType):
            known = {field.name: field.type for field in msgspec.structs.fields(option.cls)}
            for key in data.keys() - known.keys():
                close = get_close_matches(str(key), known, 1)
                fix = f"Did you mean `{close[0]}`" if close else f"Use one of: {', '.join(known)}"
                return [key], f"unknown key `{key}`. {fix}{'? If not, remove it' if close else ''}"
        elif isinstance(option, msgspec.inspect.DictType) and isinstance(
            option.value_type, msgspec.inspect.StructType
        ):
            known = dict.fromkeys(data, option.value_type.cls)
        else:
            continue
        for key, value in data.items():
            if _problem(value, known[key]):
                keys, problem = _diagnose(value, msgspec.inspect.type_info(known[key]), known[key])
                return [key, *keys], problem
    if isinstance(data, list) and isinstance(info, msgspec.inspect.VarTupleType):
        kind = getattr(info.item_type, "cls", None)
        for at, item in enumerate(data if kind else ()):
            if _problem(item, kind):
                keys, problem = _diagnose(item, info.item_type, kind)
                return [at, *keys], problem
        if any(type(item) is int for item in data) and isinstance(info.item_type, msgspec.inspect.StrType):
            return [], "a number stands where text belongs. Put it in quotes"
    choices = [str(choice) for option in options for choice in _choices(option)]
    return [], _problem(data, annotation) + (f". Use one of: {', '.join(choices)}" if choices else "")


def _problem(value: Any, annotation: Any) -> str:
    try:
        msgspec.convert(value, annotation)
    except (msgspec.ValidationError, UnicodeEncodeError) as error:
        return str(error).partition(" - at ")[0]
    return ""


def _choices(info: msgspec.inspect.Type) -> list[Any]:
    if isinstance(info, msgspec.inspect.LiteralType):
        return list(info.values)
    return list(info.cls) if isinstance(info, msgspec.inspect.EnumType) else []


def _line(node: yaml.Node, keys: list[Any]) -> int:
    line: int = node.start_mark.line
    for wanted in keys:
        if isinstance(node, yaml.SequenceNode):
            node = node.value[wanted]
            line = node.start_mark.line
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if key.value == str(wanted):
                line, node = key.start_mark.line, value
    return line + 1
