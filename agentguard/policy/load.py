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
from agentguard.policy.model import Policy

PolicySource = Policy | Mapping[str, Any] | str | os.PathLike[str] | None
_BOOL = "tag:yaml.org,2002:bool"


class _Loader(yaml.CSafeLoader):
    """Refuses duplicate keys, and reads `off`, `no` and the like as the words they are."""

    yaml_implicit_resolvers: ClassVar[dict[Any, Any]] = {  # type: ignore[misc]
        first: [(tag, rule) for tag, rule in rules if not tag.endswith(("bool", "timestamp"))]
        for first, rules in yaml.CSafeLoader.yaml_implicit_resolvers.items()
    }

    def construct_mapping(self, node: yaml.MappingNode, deep: bool = False) -> dict[Any, Any]:
        seen = set()
        for key, _ in node.value:
            if isinstance(key, yaml.ScalarNode) and key.value in seen:
                problem = f"duplicate key {key.value!r}. Merge the two entries"
                raise yaml.MarkedYAMLError(problem=problem, problem_mark=key.start_mark)
            seen.add(str(key.value))
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(_BOOL, re.compile("(?i)^(?:true|false)$"), list("tTfF"))


def load_policy(source: PolicySource) -> Policy:
    """From a YAML file or a mapping of the same shape. None gives the built-in policy."""
    if source is None or isinstance(source, Policy):
        return source or Policy()
    if isinstance(source, Mapping):
        return _convert(source, "policy", None)
    path = Path(source)
    try:
        text = path.read_text(encoding="utf-8-sig")
        data, tree = yaml.load(text, _Loader), yaml.compose(text, _Loader)
    except OSError as error:
        raise InputError(f"Cannot read the policy {path}: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path} is not UTF-8 text. Save it as UTF-8.") from None
    except yaml.MarkedYAMLError as error:
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        fix = "" if "duplicate" in str(error.problem) else " Check the YAML there, and indent with spaces."
        raise InputError(f"{path}{line}: {error.problem}.{fix}") from None
    except yaml.YAMLError:
        raise InputError(f"{path} holds a control character. Save it as plain UTF-8 text.") from None
    if data is None:
        raise InputError(f"{path} is empty. Write `version: 1` in it to use the built-in policy.")
    return _anchor(_convert(data, str(path), tree), path.absolute().parent)


def _anchor(policy: Policy, folder: Path) -> Policy:
    """Paths in a policy file start from the file's own folder."""
    workspace = policy.workspace and str(folder / os.path.expanduser(policy.workspace))
    intent = str(folder / policy.intent) if policy.intent.endswith(".safetensors") else policy.intent
    return msgspec.structs.replace(policy, workspace=workspace, intent=intent)


def _convert(data: Any, name: str, tree: yaml.Node | None) -> Policy:
    try:
        return msgspec.convert(data, Policy)
    except UnicodeEncodeError:
        raise InputError(f"{name} holds a lone surrogate, which is not text.") from None
    except msgspec.ValidationError:
        keys, problem = _diagnose(data, msgspec.inspect.type_info(Policy), Policy)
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
        for key, value in node.value if isinstance(node, yaml.MappingNode) else ():
            if key.value == str(wanted):
                line, node = key.start_mark.line, value
    return line + 1
