import base64
import gzip
import inspect
import io
import json
import random
import struct
import subprocess
import sys
import wave
import zlib
from importlib import resources

import pytest
from tiktoken_ext import openai_public

from keepline_service.errors import SetupError
from keepline_service.model import Call, Image, Message, Opaque, Result
from keepline_service.tokens import media, meter_for, vocabulary

PROSE = "Order 20240518001 hasn't arrived.\n\n  退货已签收，请退款。 " + '{"total":4999.00,"sku":"MON-27Q"} '
MODELS = ["gpt-4o", "gpt-4", "gpt-5-mini", "o3", "claude-sonnet-4-5", "gemini-2.5-pro", "qwen3-32b"]


def b64(data):
    return base64.b64encode(data).decode()


def png(width, height, filler=0):
    header = b"\x89PNG\r\n\x1a\n" + struct.pack(">I4sIIBBBBBI", 13, b"IHDR", width, height, 8, 2, 0, 0, 0, 0)
    return "data:image/png;base64," + b64(header + bytes(filler))


def image_cost(model, url, detail=""):
    meter = meter_for(model)
    return meter.message(Message("user", (Image(url, detail),))) - meter.overhead


def opaque_cost(**item):
    return meter_for("gpt-4o").opaque(Opaque("chat", item))


def tool(description="", **parameters):
    return {
        "type": "function",
        "function": {"name": "find", "description": description, "parameters": parameters},
    }


@pytest.mark.parametrize("name", vocabulary.TABLES)
def test_tables_match_tiktokens_own_definition(name, monkeypatch):
    monkeypatch.setattr(openai_public, "load_tiktoken_bpe", lambda url, expected_hash: expected_hash)
    official = getattr(openai_public, name)()
    assert vocabulary.TABLES[name] == (official["mergeable_ranks"], official["pat_str"])
    table = gzip.decompress((resources.files("keepline_service.tokens") / f"{name}.tiktoken.gz").read_bytes())
    ranks = [int(rank) for rank in table.split()[1::2]]
    assert ranks == list(range(len(ranks)))


def test_known_tokens():
    assert vocabulary.bundled("o200k_base")("hello world") == [24912, 2375]
    assert vocabulary.bundled("cl100k_base")("hello world") == [15339, 1917]


def test_a_damaged_table_is_refused(monkeypatch):
    monkeypatch.setitem(vocabulary.TABLES, "cl100k_base", ("0" * 64, ""))
    with pytest.raises(SetupError, match="damaged"):
        inspect.unwrap(vocabulary.bundled)("cl100k_base")


def test_threads_share_one_lazy_load_and_open_no_socket():
    script = """
import sys
from concurrent.futures import ThreadPoolExecutor
events = []
sys.addaudithook(lambda event, args: events.append(event) if event.startswith("socket.") else None)
from keepline_service.tokens import meter_for, vocabulary
events.clear()
assert vocabulary.bundled.cache_info().misses == 0
with ThreadPoolExecutor(8) as pool:
    assert set(pool.map(lambda i: meter_for(f"gpt-4-v{i}").text("hello world"), range(8))) == {2}
assert vocabulary.bundled.cache_info().misses == 1 and not events
"""
    assert subprocess.run([sys.executable, "-c", script]).returncode == 0


@pytest.mark.parametrize(
    ("model", "family", "estimate"),
    [
        ("openai/gpt-4o", "gpt-4o", False),
        ("GPT-4o-2024-08-06", "gpt-4o", False),
        ("gpt-4.1", "gpt-4o", False),
        ("ft:gpt-4o-mini-2024-07-18:acme::9xYz", "gpt-4o-mini", False),
        ("azure/gpt-35-turbo", "gpt-4", False),
        ("gpt-4-turbo", "gpt-4", False),
        ("gpt-5.1", "gpt-5", False),
        ("gpt-5.4-mini-2026-03-17", "gpt-5-mini", False),
        ("gpt-5.6-sol", "gpt-5.6", False),
        ("o3-mini", "o3", False),
        ("claude-3-5-sonnet-20241022", "claude", True),
        ("claude-sonnet-4-20250514", "claude", True),
        ("us.anthropic.claude-opus-4-6-v1:0", "claude", True),
        ("anthropic/claude-opus-4.7", "claude-4.7", True),
        ("claude-sonnet-5", "claude-4.7", True),
        ("models/gemini-2.5-flash", "gemini-2", True),
        ("gemini-3-pro", "gemini", True),
        ("Qwen/Qwen2.5-7B-Instruct", "multilingual", True),
        ("mistral-large-latest", "mistral", True),
        ("gpt-4all", "other", True),
        ("gpt-6", "gpt-5.6", False),
        ("gpt-7.1-mini", "gpt-5.6", False),
        ("gpt-5-2025-08-07", "gpt-5", False),
        ("gpt-4-1106-preview", "gpt-4", False),
        ("azure_openai:gpt-4o", "gpt-4o", False),
        ("prod-gpt-4o", "gpt-4o", False),
        ("eu_gpt4o_mini", "gpt-4o-mini", False),
        ("team-gpt-41", "gpt-4o", False),
        ("prod-o3-mini", "o3", False),
        ("openai:o1", "o3", False),
        ("ft:gpt-4o:acme:claude-like:1", "gpt-4o", False),
        ("google_genai:gemini-4-pro", "gemini", True),
        ("deepseek-r1-distill-llama-70b", "deepseek", True),
        ("llama-3-gpt-4o-distill", "other", True),
        ("marco-o1", "other", True),
        ("gpt-2", "other", True),
        ("", "other", True),
    ],
)
def test_model_names(model, family, estimate):
    meter = meter_for(model)
    assert (meter.name.partition("/")[0], meter.estimate) == (family, estimate)


def test_estimates_carry_their_factor():
    words = "word" + " word" * 99
    counts = [meter_for(model).text(words) for model in ("gpt-4o", "claude-3-opus", "claude-opus-5", "qwen3")]
    assert counts == [100, 135, 175, 125]
    assert meter_for("qwen3").text("123456789" * 10) >= 90
    assert meter_for("qwen3").text("") == 0


def test_the_estimate_covers_mistrals_own_tokenizer():
    from mistral_common.tokens.tokenizers.tekken import Tekkenizer

    tekken = Tekkenizer.from_file(str(resources.files("mistral_common") / "data/tekken_240911.json"))
    for text in (
        PROSE,
        "您好，我想找一家评分高的餐馆，人均消费别太贵。",
        json.dumps(list(range(10**8, 10**8 + 50))),
    ):
        assert meter_for("mistral-large").text(text) >= len(tekken.encode(text, bos=False, eos=False))


@pytest.mark.parametrize("model", MODELS)
def test_awkward_text_is_text(model):
    meter = meter_for(model)
    assert meter.text("<|endoftext|>") > 3
    assert meter.text("a\x00b\ud800") >= 3


@pytest.mark.parametrize("unit", [" ", "\n", "a", "7", "退"])
def test_a_long_run_is_counted_in_bounded_chunks(unit):
    seen = []
    assert vocabulary.count_long(lambda s: seen.append(len(s)) or s, unit * 20_000_000) >= 20_000_000
    assert max(seen) <= vocabulary.CHUNK and sum(seen) == 20_000_000


def test_a_million_spaces():
    assert 7_000 < meter_for("gpt-4o").text(" " * 1_000_000) < 10_000


@pytest.mark.parametrize(("model", "table"), [("gpt-4o", "o200k_base"), ("gpt-4", "cl100k_base")])
def test_chunks_add_up_to_the_whole(model, table):
    meter, encode = meter_for(model), vocabulary.bundled(table)
    for shift in range(0, len(PROSE), 9):
        text = (PROSE * 300)[shift:]
        assert meter.text(text) == len(encode(text))
    blob = b64(random.Random(1).randbytes(60_000))
    assert 0 <= meter.text(blob) - len(encode(blob)) < 60


def test_text_messages_cost_what_openai_documents():
    meter = meter_for("gpt-4o")
    assert (meter.request, meter.overhead) == (3, 4)
    assert meter.message(Message("user", ("hello world",))) == 4 + 2
    assert meter.message(Message("user", ("hello world",), name="bob")) == 4 + 2 + 1 + 1


@pytest.mark.parametrize("model", MODELS)
def test_never_under_a_plain_recount(model):
    meter, plain = meter_for(model), meter_for("gpt-4o").text
    calls = (Call("a", "find_order", '{"id":"W1234567"}'), Call("b", "refund", "{}"))
    floor = 4 + plain(PROSE) + sum(plain(call.name) + plain(call.arguments) for call in calls)
    assert meter.message(Message("assistant", (PROSE,), calls)) > floor
    tools = [tool("Finds an order.", type="object", properties={"id": {"type": "string"}})] * 20
    assert meter.tools(tools) >= plain(json.dumps(tools, separators=(",", ":")))
    assert meter.tools([]) == 0


def test_each_result_is_a_message_with_its_media():
    meter = meter_for("gpt-4o")
    first, second = Result("a", "sunny"), Result("b", "", media=(Image(png(10, 10)),))
    apart = [
        Message("tool", results=(first,)),
        Message("tool", results=(second,)),
        Message("user", ("and?",)),
    ]
    assert meter.message(Message("user", ("and?",), results=(first, second))) == sum(map(meter.message, apart))
    assert meter.message(apart[1]) == 4 + 255


def test_opaque_parts_are_left_to_the_caller():
    thinking = Opaque("anthropic", {"type": "thinking", "thinking": PROSE})
    assert meter_for("gpt-4o").message(Message("assistant", (thinking, "hello world"))) == 6


def test_schemas_that_grow_when_rewritten():
    meter = meter_for("gpt-4o")
    values = [f"code{i}" for i in range(200)]
    declared = meter.text(" | ".join(f'"{value}"' for value in values))
    assert meter.tools([tool(properties={"code": {"enum": values}})]) > declared
    uses = {f"field{i}": {"$ref": "#/$defs/Code"} for i in range(5)}
    assert meter.tools([tool(properties=uses, **{"$defs": {"Code": {"enum": values}}})]) > 5 * declared


def test_malformed_and_hosted_tools_still_count():
    odd = [{"type": "web_search"}, tool(properties={"a": True, "b": {"enum": 3, "$ref": 1}}, required=[{}])]
    assert meter_for("gpt-5").tools(odd) > 100


@pytest.mark.parametrize(
    ("model", "size", "detail", "tokens"),
    [
        ("gpt-4o", (1024, 1024), "", 765),
        ("gpt-4o", (2048, 4096), "high", 1105),
        ("gpt-4o", (4096, 8192), "low", 85),
        ("gpt-4o", None, "", 85 + 8 * 170),
        ("gpt-4o", None, "low", 85),
        ("gpt-4o-mini", (1024, 1024), "", 2833 + 4 * 5667),
        ("gpt-5", (1024, 1024), "", 70 + 4 * 140),
        ("gpt-4.1-mini", (1024, 1024), "", 1659),
        ("gpt-5-nano", None, "", 3779),
        ("gpt-5.4", (4096, 4096), "", 3000),
        ("gpt-5.5", (4096, 4096), "", 12_000),
        ("gpt-5.6", (4096, 4096), "", 19_661),
        ("gpt-5.6", None, "low", 308),
        ("claude-sonnet-4-5", (1000, 1000), "", 1334 + 4),
        ("claude-sonnet-4-5", None, "low", 1640 + 4),
        ("claude-opus-4-7", (8000, 8000), "", 4784 + 4),
        ("gemini-2.5-pro", (384, 300), "", 258 + 4),
        ("gemini-2.5-pro", (960, 540), "", 6 * 258 + 4),
        ("gemini-3-pro", (100, 100), "", 1120 + 4),
    ],
)
def test_pictures(model, size, detail, tokens):
    assert image_cost(model, png(*size) if size else "https://example.invalid/a.png", detail) == tokens


def test_only_a_large_pictures_header_is_decoded(monkeypatch):
    decoded, decode = [], media.decode
    monkeypatch.setattr(media, "decode", lambda text: decoded.append(len(text)) or decode(text))
    assert image_cost("gpt-4o", png(512, 512, filler=400_000)) == 255
    assert sum(decoded) <= 1024


def test_a_jpegs_size_behind_its_metadata():
    metadata = (b"\xff\xe2" + struct.pack(">H", 60_002) + bytes(60_000)) * 3
    frame = b"\xff\xc0" + struct.pack(">HBHHB", 17, 8, 300, 600, 3) + bytes(9)
    assert image_cost("gpt-4o", "data:image/jpeg;base64," + b64(b"\xff\xd8" + metadata + frame)) == 85 + 2 * 170


@pytest.mark.parametrize("url", ["data:image/png;base64,", "data:image/png;base64,退", "data:,", png(0, 0)])
def test_an_unreadable_picture_costs_the_most(url):
    assert image_cost("gpt-4o", url) == 1445


@pytest.mark.parametrize("side", ["4000000000", "9" * 400], ids=["huge", "infinite"])
@pytest.mark.parametrize("header", ['<svg width="{0}" height="{0}"></svg>', "P5 {0} {0} 255 "])
@pytest.mark.parametrize("model", ["gpt-4o", "gpt-5.6"])
def test_an_impossible_size_counts_as_unknown(model, header, side):
    url = "data:image/png;base64," + b64(header.format(side).encode())
    assert image_cost(model, url) == image_cost(model, "data:,")


def test_reasoning_costs_the_longer_of_its_text_and_its_signature():
    bare = opaque_cost(type="thinking", thinking=PROSE)
    assert bare > meter_for("gpt-4o").text(PROSE)
    assert opaque_cost(type="thinking", thinking=PROSE, signature="Eq4x") == bare
    assert 5000 < opaque_cost(type="thinking", thinking=PROSE, signature="Eq4x" * 5000) < 5020
    assert 1000 < opaque_cost(type="reasoning", encrypted_content="gA7x" * 1000) < 1020


def test_a_pdf_costs_by_the_page():
    packed = b"<< /Type /ObjStm /Filter /FlateDecode >>\nstream\n" + zlib.compress(b"<</Type/Page>>" * 2)
    pdf = b64(b"%PDF-1.7\n<< /Type /Pages >> << /Type /Page >>" + packed + bytes(300_000))
    for cost in (
        opaque_cost(type="file", file={"file_data": f"data:application/pdf;base64,{pdf}"}),
        opaque_cost(type="document", source={"type": "base64", "media_type": "application/pdf", "data": pdf}),
    ):
        assert 0 < cost - 3 * media.PDF_PAGE < 40
    assert opaque_cost(type="input_file", file_id="file-1") > media.PDF_PAGE


def test_every_page_of_a_long_object_stream_counts():
    rng = random.Random(2)
    pages = b"".join(b"<</Type/Page/ID(%s)>>" % rng.randbytes(100).hex().encode() for _ in range(2000))
    assert media.pdf(b"%PDF-1.7 /ObjStm stream\n" + zlib.compress(pages)) == 2000 * media.PDF_PAGE


def test_damaged_object_streams_use_up_the_allowance(monkeypatch):
    tries, inflater = [], zlib.decompressobj
    monkeypatch.setattr(zlib, "decompressobj", lambda: tries.append(1) or inflater())
    damaged = b"/ObjStm stream\n" + zlib.compress(b"objects")[:-4] + b"oops"
    assert media.pdf(b"%PDF-1.7 /Type/Page " + damaged * 1000) == media.PDF_PAGE
    assert len(tries) < 30


def test_audio_costs_by_the_second():
    sound = io.BytesIO()
    with wave.open(sound, "wb") as writer:
        writer.setparams((1, 2, 16_000, 0, "NONE", ""))
        writer.writeframes(bytes(10 * 32_000))
    cost = opaque_cost(type="input_audio", input_audio={"data": b64(sound.getvalue()), "format": "wav"})
    assert 320 < cost < 380


def test_other_files():
    text = opaque_cost(type="input_file", file_data="data:text/plain;base64," + b64(b" word" * 1000))
    assert 1000 < text < 1020
    assert 3000 < opaque_cost(type="input_file", file_data=b64(b"\xff" * 3000)) < 3020
    assert 255 < opaque_cost(type="computer_call_output", output={"image_url": png(9, 9, 90_000)}) < 280


def write_tokenizer(path, vocab):
    padding = {"pad_id": 0, "pad_type_id": 0, "pad_token": "?", "pad_to_multiple_of": None}
    spec = {
        "version": "1.0",
        "added_tokens": [],
        "truncation": {"max_length": 4, "stride": 0, "strategy": "LongestFirst", "direction": "Right"},
        "padding": {"strategy": {"Fixed": 4}, "direction": "Right", **padding},
        "pre_tokenizer": {"type": "Whitespace"},
        "model": {"type": "WordLevel", "vocab": vocab, "unk_token": "?"},
    }
    path.write_text(json.dumps(spec))
    return path


def test_a_models_own_tokenizer(tmp_path):
    pytest.importorskip("tokenizers")
    meter = meter_for("qwen3", write_tokenizer(tmp_path / "a.json", {"?": 0, "one": 1}))
    assert not meter.estimate
    assert [meter.text(text) for text in ("one", "one " * 50, "one \ud800", "one " * 9000)] == [
        1,
        50,
        2,
        9000,
    ]
    assert meter_for("qwen3", write_tokenizer(tmp_path / "b.json", {"?": 0, "one": 1})).name == meter.name
    assert meter_for("qwen3", write_tokenizer(tmp_path / "c.json", {"?": 0, "two": 1})).name != meter.name


def test_an_unreadable_tokenizer(tmp_path):
    pytest.importorskip("tokenizers")
    (tmp_path / "empty.json").write_text("{}")
    for name in ("empty.json", "absent.json"):
        with pytest.raises(SetupError, match=name):
            meter_for("qwen3", tmp_path / name)


def test_the_missing_extra_is_named(tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "tokenizers", None)
    with pytest.raises(SetupError, match=r"keepline-service\[tokenizers\]"):
        meter_for("qwen3", tmp_path / "tokenizer.json")
