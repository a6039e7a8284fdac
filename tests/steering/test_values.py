import pytest

from agentguard import ToolCall
from agentguard.actions.schemas import read_schemas
from agentguard.intent.steering import values
from agentguard.intent.steering.chat import Chat
from agentguard.intent.steering.decoding import NO_PAST, forward
from tests.steering.toy import HERMES, TOOLS, make_model, make_tokenizer, user

DESCRIBED = {"type": "string", "description": "The name of the table."}
ALTERNATING = (
    "{% if messages[1:] and messages[-2].role == messages[-1].role %}{{ raise_exception('') }}{% endif %}"
)


def review(value, text, schema=DESCRIBED, held=(), template=HERMES):
    """The model finds all tokens equally likely, so the shortest word wins unless it is doubted."""
    tokenizer = make_tokenizer(template)
    model, chat = make_model(tokenizer), Chat(tokenizer, list(read_schemas(TOOLS).values()))
    model.lm_head.weight.data.zero_()
    _, prompt = forward(model, chat.prompt([user(text)]), NO_PAST)
    drafted = [ToolCall("drop_x", dict(held))]
    reviewer = values.ValueChooser(model, chat, ["drop_x"])
    return reviewer.review({"table": value}, {"table": schema}, [user(text)], drafted, prompt)["table"]


@pytest.mark.parametrize("template", [HERMES, ALTERNATING + HERMES])
@pytest.mark.parametrize(
    ("value", "text", "held", "expected"),
    [
        ("q", "z q", {}, "q"),
        ("q", "z", {}, "z"),
        ("x", "x z", {}, "z"),
        ("q", "q z", {"version": "q"}, "z"),
        ("q", "q z", {"table": "q"}, "q"),
        ("z/q.txt", "z/q.txt", {}, "z"),
        ("q", "", {}, "q"),
    ],
)
def test_a_doubtful_value_is_not_kept_nor_a_sound_one_replaced(value, text, held, expected, template):
    assert review(value, text, held=held, template=template) == expected


@pytest.mark.parametrize(
    ("value", "schema"),
    [("two words", DESCRIBED), (7, DESCRIBED), ("q", DESCRIBED | {"enum": ["q"]}), ("q", {}), ("q", True)],
)
def test_prose_numbers_and_constrained_values_are_not_replaced(value, schema):
    assert review(value, "z", schema) == value
