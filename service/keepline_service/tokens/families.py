"""All that is known of each family of models: its profile, what it takes back, and what it charges for."""

import re
from functools import lru_cache

from msgspec import Struct
from msgspec.structs import replace

from keepline_service.model import ProfileName
from keepline_service.tokens import media

# Where servers of open models put a reply's reasoning.
OPEN_REASONING = frozenset({"reasoning_content", "reasoning", "thinking"})


class Family(Struct, frozen=True):
    name: str
    image: media.ImageRule
    table: str = "o200k_base"
    # Percent of the table's count. Over 100 when the table only stands in for the model's vocabulary.
    percent: int = 100
    # Whether the model may spend a token on every digit, where the tables spend one on three.
    single_digits: bool = False
    request: int = 3
    # For each message, beside its role.
    message: int = 3
    # For each call, beside its arguments and its name. The name is paid twice: it heads the result too.
    call: int = 8
    # For a message with several calls, which OpenAI wraps in a call of its own.
    parallel: int = 16
    # For having tools at all.
    tools: int = 22
    # Whether the prompt holds the schemas as JSON. OpenAI rewrites them as TypeScript declarations.
    json_tools: bool = False
    # For the tokens that open and close a picture.
    image_frame: int = 0

    profile: ProfileName = "openai"
    # As gateways name it in the `format` of `reasoning_details`. Empty for open models.
    vendor: str = ""
    # Of the Chat Completions fields that only some providers have, those that it takes back.
    fields: frozenset[str] = frozenset()
    # The `reasoning_content` for a call that has none, if the model insists on the field.
    no_reasoning: str | None = None
    # The call ids that it makes and needs back, if its profile would replace them.
    call_id: str = ""
    # Whether its host takes a cache mark on the request as a whole.
    marks_request: bool = True


# `call`, `parallel` and `tools` of these two cover billed requests with a margin: see bench/token_counts.py.
_GPT_4O = Family("gpt-4o", media.tiles(85, 170), vendor="openai", fields=frozenset({"audio"}))
_GPT_5 = replace(_GPT_4O, name="gpt-5", image=media.tiles(70, 140), call=14, tools=108)
_LATEST_GPT = replace(_GPT_5, name="gpt-5.6", image=media.detailed_patches("original", None))

# Open models' chat templates add a default system prompt, and instructions on how to call tools.
_OTHER = Family(
    "other",
    media.patches(1.4, most=4096),
    # Of the two tables, this is the dearer outside English: by half on Chinese.
    table="cl100k_base",
    percent=125,
    single_digits=True,
    request=32,
    message=5,
    call=24,
    parallel=0,
    tools=200,
    json_tools=True,
    image_frame=4,
    fields=OPEN_REASONING | {"audio"},
)
# For large vocabularies that were made with Chinese in mind, as o200k_base was.
_MULTILINGUAL = replace(_OTHER, name="multilingual", table="o200k_base")
# tiktoken counts up to 20% under Claude on English, which is a factor of 1.25, and further under on code.
# `tools` covers the longest documented prompt.
_CLAUDE = replace(
    _OTHER,
    name="claude",
    image=media.claude(1568, 1640),
    percent=135,
    single_digits=False,
    request=8,
    call=48,
    tools=600,
    profile="anthropic",
    vendor="anthropic",
    fields=frozenset({"thinking_blocks"}),
)
_GEMINI = replace(
    _MULTILINGUAL,
    name="gemini",
    image=media.gemini(1120),
    profile="gemini",
    vendor="google",
    fields=frozenset({"extra_content", "thinking_blocks"}),
)
_KIMI = replace(_MULTILINGUAL, name="kimi-k2", call_id=r"(?:functions\.)?[\w-]{1,128}:\d{1,9}")

# The pattern that matches earliest in the name wins, and of those the first here. A version that is not listed gets
# the rules of the latest one.
_FAMILIES = {
    r"gpt-?4o-mini": replace(_GPT_4O, name="gpt-4o-mini", image=media.tiles(2833, 5667)),
    r"gpt-?4[.-]?1-mini": replace(_GPT_4O, name="gpt-4.1-mini", image=media.patches(1.62)),
    r"gpt-?4[.-]?1-nano": replace(_GPT_4O, name="gpt-4.1-nano", image=media.patches(2.46)),
    r"(chat)?gpt-?4(o|[.-]?[15])|gpt-(audio|realtime)": _GPT_4O,
    r"gpt-?(4|3\.?5)": replace(_GPT_4O, name="gpt-4", table="cl100k_base"),
    r"gpt-?5[\d.]*(-codex)?-mini": replace(_GPT_5, name="gpt-5-mini", image=media.patches(1.62)),
    r"gpt-?5[\d.]*-nano": replace(_GPT_5, name="gpt-5-nano", image=media.patches(2.46)),
    r"gpt-?5[.-][23]": replace(_GPT_5, name="gpt-5.2", image=media.patches(1.2)),
    r"gpt-?5[.-]4": replace(_GPT_5, name="gpt-5.4", image=media.detailed_patches("high", 10_000)),
    r"gpt-?5[.-]5": replace(_GPT_5, name="gpt-5.5", image=media.detailed_patches("original", 10_000)),
    r"gpt-?(5\.([6-9]|\d\d)|([6-9]|1\d)o?)": _LATEST_GPT,
    r"gpt-?5": _GPT_5,
    r"o4-mini": replace(_GPT_5, name="o4-mini", image=media.patches(1.72)),
    # Open models such as `marco-o1` borrow the first of these names.
    r"(?<!-)o1|o1-(mini|preview|pro)|o[3-9]": replace(_GPT_5, name="o3", image=media.tiles(75, 150)),
    # Its template opens every prompt with a system message of its own.
    r"gpt-oss": replace(_GPT_5, name="gpt-oss", request=96, message=5, call=16, vendor="", fields=OPEN_REASONING),
    r"claude-?(instant|v?[23]|((opus|sonnet|haiku)-)?4(?![.-]([7-9]|\d\d)\b))": _CLAUDE,
    # From 4.7 on, the tokenizer gives about 30% more, and pictures are read at a higher resolution.
    r"[a-z]*claude\w*": replace(_CLAUDE, name="claude-4.7", percent=175, image=media.claude(2576, 4784), tools=810),
    r"gemini-?[12]": replace(_GEMINI, name="gemini-2", image=media.gemini(258)),
    r"[a-z]*gemini\w*": _GEMINI,
    r"[a-z]*deepseek\w*": replace(_MULTILINGUAL, name="deepseek", profile="deepseek"),
    # The first Kimi K2 does not think, and some of its hosts refuse the field. Later ones refuse an empty one.
    r"kimi-k2(?![.p-]\d\b|-thinking)": _KIMI,
    r"kimi\w*": replace(_KIMI, name="kimi", no_reasoning=" "),
    r"(qwen|qwq|glm|minimax)\w*": _MULTILINGUAL,
    r"[a-z]*(mis|mix|minis|magis|codes|devs|pix|vox)tral\w*": replace(_OTHER, name="mistral", profile="mistral"),
    # Fine-tunes of these are often named after the model that taught them.
    r"(llama|gemma|phi|vicuna)\d*": _OTHER,
}
_PATTERNS = [(re.compile(rf"\b(?:{pattern})\b"), family) for pattern, family in _FAMILIES.items()]
# Bedrock's ids are like `us.anthropic.claude-…`, and Vertex's like `claude-…@20250929`.
_BEDROCK_OR_VERTEX = re.compile(r"bedrock|vertex|anthropic\.claude|publishers/anthropic|@")


@lru_cache(maxsize=256)
def family_of(model: str) -> Family:
    """Looks past what gateways, deployments and fine-tunes add: `azure_openai:gpt-4o`, `prod-gpt-4o`, a date."""
    name = model.strip().lower().replace("_", "-")
    family = _earliest(name.rpartition("/")[2]) or _earliest(name) or _OTHER
    return replace(family, marks_request=False) if _BEDROCK_OR_VERTEX.search(name) else family


def _earliest(name: str) -> Family | None:
    found = [(match.start(), family) for pattern, family in _PATTERNS if (match := pattern.search(name))]
    return min(found, key=lambda pair: pair[0])[1] if found else None
