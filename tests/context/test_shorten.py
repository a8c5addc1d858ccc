import base64
import json
import random
import re

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from keepline_service.context.projection import project, validate_projection
from keepline_service.context.shorten import shorten
from keepline_service.errors import InvalidError
from keepline_service.text import codes
from keepline_service.tokens import meter_for

BLOB = base64.b64encode(random.Random(5).randbytes(11_500)).decode()
PROSE = "The parcel left the depot and is on its way. "


def count(text):
    return meter_for("gpt-4o").text(text)


def strict(text, **options):
    def refuse(constant):
        raise ValueError(constant)

    return json.loads(text.encode(), parse_constant=refuse, **options)


def cut(value, limit):
    short = shorten(json.dumps(value), limit, 7, count)
    assert count(short) <= limit
    return strict(short)


def orders(n, note=""):
    return [{"order_id": f"W{7_000_000 + i}", "status": "sent", "total": 12.5, "note": note} for i in range(n)]


@pytest.mark.parametrize("text", ["", "已签收", '{ "a": NaN }', "-" * 3000])
def test_what_fits_is_untouched(text):
    assert shorten(text, count(text), 7, count) is text


def test_whitespace_and_escapes_go_before_anything_is_cut():
    value = {"地址": ["上海市浦东新区"] * 20}
    compact = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    assert shorten(json.dumps(value, indent=4), count(compact), 7, count) == compact


@pytest.mark.parametrize(
    "dump",
    [
        BLOB,
        "\\\\\x00".join(re.findall(".{1,50}", BLOB)),
        "\r\n".join(re.findall(".{1,76}", BLOB)),
        random.Random(5).randbytes(15_000).decode("latin-1"),
    ],
    ids=["plain", "with backslashes and NULs", "wrapped", "binary"],
)
@pytest.mark.parametrize("limit", [90, 2000])
def test_the_crash_log(dump, limit):
    result = {"crash_log": dump, "path": "C:\\logs\\app\x00", "status": "failed", "summary": "支付服务超时"}
    assert cut(result, limit) == result | {
        "crash_log": f"[blob of {len(dump)} chars, seq 7]",
        "_cut": f"from {len(json.dumps(result))} chars, fetch seq 7",
    }


def test_the_words_around_a_blob_stay():
    short = cut({"body": f"See data:image/png;base64,{BLOB} for the damage."}, 200)
    assert short["body"] == f"See data:image/png;base64,[blob of {len(BLOB)} chars, seq 7] for the damage."


def test_long_strings_shrink_before_items_leave():
    short = cut({"orders": orders(5, PROSE * 100)}, 400)
    assert [(order["order_id"], order["total"]) for order in short["orders"]] == [
        (order["order_id"], 12.5) for order in orders(5)
    ]
    assert all(f"cut from {len(PROSE) * 100} chars, seq 7" in order["note"] for order in short["orders"])


@pytest.mark.parametrize("limit", [60, 150, 1000])
def test_small_fields_outlast_a_long_array(limit):
    short = cut({"data": {"orders": orders(500)}, "status": "ok", "summary": "500 orders"}, limit)
    assert (short["status"], short["summary"]) == ("ok", "500 orders")


def test_an_array_says_how_many_items_left():
    *kept, missing, mark = cut(orders(500), 600)
    assert missing == f"[{500 - len(kept)} of 500 items cut, seq 7]"
    assert kept[:-1] == orders(len(kept) - 1)
    assert mark.startswith(f"[cut from {len(json.dumps(orders(500)))} chars, fetch seq 7")


def test_a_wide_object_keeps_its_status():
    fields = [(f"k{i}", i) for i in range(20_000)]
    short = cut(dict([*fields[:9000], ("status", "ok"), *fields[9000:]]), 200)
    assert short["status"] == "ok" and short["k0"] == 0
    assert short["…"] == f"{20_001 - (len(short) - 2)} of 20001 keys cut, seq 7"


def test_identifiers_that_were_cut_are_listed():
    result = {"log": BLOB, "orders": orders(20, PROSE * 2), "note": PROSE * 50 + "\nSF12345678 " + PROSE * 50}
    short = cut(result, 400)
    listed = short.pop("_cut").partition("ids cut: ")[2].split()
    shown = codes(json.dumps(short, ensure_ascii=False))
    assert sorted(listed + shown) == ["SF12345678", *(order["order_id"] for order in orders(20))]


def test_the_list_of_identifiers_takes_about_a_third():
    listed = cut({"orders": orders(2000)}, 600)["_cut"].partition("ids cut: ")[2]
    assert listed.endswith(" …") and 170 < count(listed) < 220


def test_text_keeps_its_head_and_tail():
    text = "开始。" + "包裹已经离开仓库😀" * 900 + f" SF12345678 {BLOB} " + "包裹已经离开仓库😀" * 900 + "结束。"
    head, mark, tail = shorten(text, 300, 7, count).split("\n")
    assert text.startswith(head) and text.endswith(tail)
    assert len(head) / len(head + tail) == pytest.approx(0.6, abs=0.01)
    assert mark == f"[cut from {len(text)} chars, fetch seq 7; ids cut: SF12345678]"


def test_no_identifier_is_split():
    text = " ".join(f"TRACK{i:08}" for i in range(500))
    for limit in range(60, 90):
        assert set(re.findall(r"\w*(?:[A-Z]|\d{5})\w*", shorten(text, limit, 7, count))) <= set(text.split())


@pytest.mark.parametrize("limit", [100, 500, 3000])
@pytest.mark.parametrize(
    "text",
    [
        PROSE * 25_000,
        "包裹已经离开仓库。" * 9000,
        json.dumps(orders(9000, PROSE)),
        json.dumps({"text": PROSE * 9000, "more": "仓库" * 9000}),
        json.dumps(list(range(50_000))),
        json.dumps({f"key{i}": PROSE for i in range(9000)}),
    ],
    ids=["prose", "chinese", "records", "strings", "numbers", "wide"],
)
def test_the_room_is_used_with_little_counting(text, limit):
    counted = []
    short = shorten(text, limit, 7, lambda s: counted.append(count(s)) or counted[-1])
    assert 0.8 * limit <= count(short) <= limit
    assert len(counted) <= 8 and sum(counted) <= 10 * limit


@pytest.mark.parametrize(
    ("value", "smallest"),
    [
        ({"a": PROSE * 9}, '{"_cut":"from 414 chars, fetch seq 7"}'),
        ([PROSE * 9], '["[cut from 409 chars, fetch seq 7]"]'),
        (PROSE * 9, '"[cut from 407 chars, fetch seq 7]"'),
    ],
)
def test_the_smallest_mark(value, smallest):
    assert {shorten(json.dumps(value), limit, 7, count) for limit in (-5, 0, 5)} == {smallest}
    assert shorten(PROSE * 9, 0, 7, count) == "[cut from 405 chars, fetch seq 7]"


def test_odd_json_keeps_its_values():
    fields = '"a":1.10,"a":1e999,"big":123456789012345678901234567890,"z":"\\u0000\\ud800"'
    text = f'{{{fields},"n":NaN,"_cut":1,"huge":{"9" * 9000},"log":"{BLOB}"}}'
    short = shorten(text, 200, 7, count)
    assert short.startswith(f'{{{fields},"n":"NaN","_cut":1,"huge":"[9000 digits cut, seq 7]"')
    assert "fetch seq 7" in strict(short)["_cut_"]


@pytest.mark.parametrize("depth", [100, 500, 100_000])
def test_deep_nesting(depth):
    for text, kind in (
        ('{"a":' * depth + "1" + "}" * depth, dict),
        ("[1," * depth + "1" + "]" * depth, list),
    ):
        short = shorten(text, 120, 7, count)
        assert isinstance(strict(short), kind) and count(short) <= 120


strings = st.text(st.characters(), max_size=12) | st.builds(
    lambda unit, times: unit * times,
    st.sampled_from([PROSE, "退款😀", "\x00\\", '"\n', "\ud800", "QUJD", "AB-123456 ", " ", "{}"]),
    st.integers(1, 300),
)
values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.floats() | strings,
    lambda inner: (
        st.dictionaries(strings, inner, max_size=6)
        | st.builds(lambda items, times: items * times, st.lists(inner, max_size=4), st.integers(1, 8))
    ),
    max_leaves=15,
)
fuzz = settings(
    derandomize=True, deadline=None, max_examples=200, database=None, suppress_health_check=list(HealthCheck)
)


@fuzz
@given(values, st.integers(0, 400), st.booleans(), st.sampled_from([count, len]))
def test_any_json_stays_json_and_fits(value, limit, escaped, count):
    text = json.dumps(value, ensure_ascii=escaped)
    short = shorten(text, limit, 7, count)
    assert short == shorten(text, limit, 7, count)
    assert count(short) <= limit or short == shorten(text, 0, 7, count)
    if count(text) > limit:
        read = json.loads(short.encode())
        assert isinstance(read, dict) == isinstance(value, dict)
        assert "fetch seq 7" in short or read == json.loads(text, parse_constant=str)


@fuzz
@given(st.lists(strings).map("".join), st.integers(20, 400))
def test_any_text_fits(text, limit):
    short = shorten(text, limit, 7, count)
    assert count(short.encode().decode()) <= limit
    whole = text.encode("utf-8", "backslashreplace").decode()
    assert "fetch seq 7" in short or short == whole or strict(short) == json.loads(whole, strict=False)


@fuzz
@given(values, st.sampled_from(["@", "*", "[0]", "[]", "keys(@)", "sum(@)", "max(@)", "[?@ > `1`]", "ceil(@)"]))
def test_any_projection_gives_json_or_the_original(value, expression):
    text = json.dumps(value)
    projected = project(text, expression, 7)
    assert projected is text or "fetch seq 7" in strict(projected)["_projected"]


def test_projection():
    text = '{"city":"\\u4e0a海","items":[{"sku":"A","price":0.10000000000000000001},{"sku":"B","price":5}]}'
    mark = f'"_projected":"from {len(text)} chars, fetch seq 7"'
    assert project(text, "{city: city}", 7) == f'{{"city":"上海",{mark}}}'
    assert project(text, "items[?price < `1`].price", 7) == f'{{"result":[0.10000000000000000001],{mark}}}'
    assert project(text, "city == 'x'", 7) == f'{{"result":false,{mark}}}'


@pytest.mark.parametrize("expression", ["absent", "items[?x]", "{a: a, b: b}", "items[].{a: a}", "abs(items)", "["])
def test_a_projection_that_finds_nothing_changes_nothing(expression):
    for text in ('{"items": [{"sku": 1}]}', "Error: no such order", "[" * 100_000):
        assert project(text, expression, 7) is text


@pytest.mark.parametrize("expression", ["", "a[", "a.nope(@)", "length(a, b)", "merge()", "(" * 5000])
def test_invalid_projections(expression):
    with pytest.raises(InvalidError, match="projection"):
        validate_projection(expression)


def test_valid_projections():
    for expression in ("a[1:3].b", "not_null(a, b, c)", "sort_by(a, &b)[?c == `{}`].{d: d}"):
        assert validate_projection(expression) is None
