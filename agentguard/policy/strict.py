"""Hold a call to its tool's JSON Schema."""

from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator
from jsonschema.validators import validator_for
from referencing import Registry

from agentguard.actions.schemas import Schema
from agentguard.policy.custom import deny
from agentguard.types import Finding


def judge_schema(schema: Schema | None, arguments: dict[str, Any]) -> list[Finding]:
    if schema is None:
        return [deny("The policy is strict, and this tool has no schema.", "unknown_tool")]
    parameters = dict(schema.parameters or {})
    if not parameters.keys() & {"additionalProperties", "$ref", "allOf", "anyOf", "oneOf"}:
        parameters["additionalProperties"] = False
    # An empty registry, so that a `$ref` is never fetched.
    validator = validator_for(parameters, Draft202012Validator)(parameters, registry=Registry())
    return [
        deny(
            f"The arguments break the schema's rule `{'.'.join(map(str, error.schema_path))}`.",
            "schema_violation",
        )
        for error in islice(validator.iter_errors(arguments), 5)
    ]
