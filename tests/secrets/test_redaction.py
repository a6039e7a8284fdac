import base64
import json
from collections import OrderedDict, defaultdict, namedtuple
from dataclasses import dataclass
from datetime import date
from pathlib import Path
from types import MappingProxyType, SimpleNamespace

import msgspec
import pytest

from agentguard.secrets import mark, redact, redaction, withheld

TOKEN = "ghp_" + "aB3dE6gH9" * 4
MARK = mark("github_token")
Pair = namedtuple("Pair", "left right")


@dataclass(frozen=True, slots=True)
class Frozen:
    text: str


class Record(msgspec.Struct, frozen=True):
    text: str


SHAPES = [
    lambda s: f"a {s} b",
    lambda s: b"\xff\x00 " + s.encode(),
    lambda s: bytearray(s.encode()),
    lambda s: f"é {s}".encode("utf-16"),
    lambda s: {"a": [1, None, (s, 2.5, True)], s: date(2020, 1, 1), 3: Path("a")},
    lambda s: OrderedDict(a=s),
    lambda s: defaultdict(list, a=[s]),
    lambda s: frozenset([s]),
    lambda s: Pair(1, s),
    lambda s: SimpleNamespace(text=s),
    lambda s: json.dumps({"a": f'"\n{s}'}, indent=3),
    lambda s: [{"type": "text", "text": s}, {"type": "image", "data": s, "alt": s}],
    Frozen,
    Record,
]


@pytest.mark.parametrize("shape", SHAPES)
def test_shape_or_original_changes(shape):
    original, clean = shape(TOKEN), shape("plain")
    result = redact(original)
    assert result == shape(MARK) and type(result) is type(original)
    assert original == shape(TOKEN)
    assert redact(clean) is clean and redact(result) is result


def test_pydantic_model_leaks():
    pydantic = pytest.importorskip("pydantic")

    class Reply(pydantic.BaseModel, frozen=True, extra="allow"):
        lines: list[str]
        password: str

    original = Reply(lines=[TOKEN], password="swordfish", more=TOKEN)
    assert redact(original).model_dump() == {"lines": [MARK], "password": mark("secret"), "more": MARK}
    assert original.more == TOKEN


@pytest.mark.parametrize(
    "shape",
    [
        lambda s: {"api_key": s},
        lambda s: {"config": {"clientSecret": s, "token_type": "bearer"}},
        lambda s: [{"name": "DB_PASSWORD", "value": s}],
        lambda s: [("X-Api-Key", s)],
        lambda s: {"access_token": [s]},
    ],
)
def test_value_named_by_its_key_leaks(shape):
    assert redact(shape("9f86d081884c7d65")) == shape(mark("secret"))
    assert redact(shape("${FROM_ENV}")) == shape("${FROM_ENV}")


def test_header_loses_its_scheme():
    assert redact({"Authorization": "Basic a2ltOmh1bnRlcjI="}) == {
        "Authorization": "Basic " + mark("authorization")
    }


def test_two_secret_keys_become_one():
    assert sorted(redact({TOKEN: 1, TOKEN + "x": 2}).values()) == [1, 2]


def test_image_is_altered():
    picture = b"\x89PNG\r\n\x1a\n" + TOKEN.encode()
    data = base64.b64encode(picture * 3).decode() + "/AIza" + "b1" * 18
    block = {"type": "image", "source": {"type": "base64", "media_type": "image/png", "data": data}}
    assert redact(block) is block and redact(picture) is picture
    assert redact(f"data:image/png;base64,{data}").endswith(data)
    assert redact({"data": data}) != {"data": data}


def test_object_that_is_shown_as_text_leaks():
    assert redact(ValueError(f"bad {TOKEN}")) == f"bad {MARK}"
    assert redact(MappingProxyType({"a": TOKEN})) == {"a": MARK}
    assert TOKEN not in str(redact({"a": TOKEN}.values()))


def test_what_cannot_be_scanned_passes(monkeypatch):
    class Broken:
        def __str__(self):
            raise RuntimeError

    deep, loop = [TOKEN], [TOKEN]
    loop.append(loop)
    for _ in range(5000):
        deep = [deep]
    monkeypatch.setattr(redaction, "MAX_CHARACTERS", 100)
    assert redact({"a": "x" * 101, "b": 1}) == {"a": withheld("result_too_large"), "b": 1}
    assert redact(loop) == [MARK, withheld("result_too_deep")]
    assert withheld("result_too_deep") in str(redact(deep))
    assert redact(iter([TOKEN])) == withheld("result_is_stream")
    assert redact([Broken()]) == [withheld("result_unscannable")]


def test_harmless_loop_is_cut():
    parent = SimpleNamespace(children=[])
    parent.children.append(SimpleNamespace(parent=parent))
    assert redact(parent) is parent


def test_shared_parts_are_scanned_again_and_again():
    shared = [TOKEN]
    for _ in range(60):
        shared = [shared, shared]
    result = redact(shared)
    for _ in range(60):
        result = result[1]
    assert result == [MARK]


@pytest.mark.parametrize(
    "row",
    [
        {"db_pw": "hunter2"},
        {"name": "DB_PASSWORD", "value": "hunter2"},
        {"note": ["DB_PASSWORD=hunter2"]},
        {"postgres://app:hunter2@db/app": 1},
        {"note": b"DB_PASSWORD=hunter2"},
        {"pairs": [("password", "hunter2")]},
        [[[[[[[["DB_PASSWORD=hunter2"]]]]]]]],
    ],
)
def test_secret_among_many_clean_rows_is_missed(row):
    rows = [{"id": n, "note": "Fine.\\"} for n in range(100)]
    assert redact(rows) is rows
    assert "hunter2" not in repr(redact([*rows, row, *rows]))
