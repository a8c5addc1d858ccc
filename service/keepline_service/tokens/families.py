"""What each family of models charges for, beyond the text itself."""

import re

from msgspec import Struct
from msgspec.structs import replace

from keepline_service.tokens import media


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


# `call`, `parallel` and `tools` of these two cover billed requests with a margin: see bench/token_counts.py.
_GPT_4O = Family("gpt-4o", media.tiles(85, 170))
_GPT_5 = Family("gpt-5", media.tiles(70, 140), call=14, tools=108)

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
)

# The first match wins.
_FAMILIES = {
    r"gpt-4o-mini": replace(_GPT_4O, name="gpt-4o-mini", image=media.tiles(2833, 5667)),
    r"gpt-4\.1-mini": replace(_GPT_4O, name="gpt-4.1-mini", image=media.patches(1.62)),
    r"gpt-4\.1-nano": replace(_GPT_4O, name="gpt-4.1-nano", image=media.patches(2.46)),
    r"(chat)?gpt-4(o|\.1|\.5)": _GPT_4O,
    r"gpt-(4|3\.?5)": replace(_GPT_4O, name="gpt-4", table="cl100k_base"),
    r"gpt-5[\d.]*(-codex)?-mini": replace(_GPT_5, name="gpt-5-mini", image=media.patches(1.62)),
    r"gpt-5[\d.]*-nano": replace(_GPT_5, name="gpt-5-nano", image=media.patches(2.46)),
    r"gpt-5\.[23]": replace(_GPT_5, name="gpt-5.2", image=media.patches(1.2)),
    r"gpt-5\.4": replace(_GPT_5, name="gpt-5.4", image=media.detailed_patches("high", 10_000)),
    r"gpt-5\.5": replace(_GPT_5, name="gpt-5.5", image=media.detailed_patches("original", 10_000)),
    r"gpt-5\.([6-9]|\d\d)": replace(_GPT_5, name="gpt-5.6", image=media.detailed_patches("original", None)),
    r"gpt-5": _GPT_5,
    r"o4-mini": replace(_GPT_5, name="o4-mini", image=media.patches(1.72)),
    r"o[13]": replace(_GPT_5, name="o3", image=media.tiles(75, 150)),
    # Its template opens every prompt with a system message of its own.
    r"gpt-oss": replace(_GPT_5, name="gpt-oss", request=96, message=5, call=16),
    r"(.*\W)?claude-(instant|v?[23]|(opus|sonnet|haiku)-4(?![.-]([7-9]|\d\d)\b))": _CLAUDE,
    # From 4.7 on, the tokenizer gives about 30% more, and pictures are read at a higher resolution.
    r"(.*\W)?claude": replace(_CLAUDE, name="claude-4.7", percent=175, image=media.claude(2576, 4784), tools=810),
    r"gemini-[12]": replace(_MULTILINGUAL, name="gemini-2", image=media.gemini(258)),
    r"gemini": replace(_MULTILINGUAL, name="gemini", image=media.gemini(1120)),
    r"(qwen|qwq|deepseek|glm|kimi)\w*": _MULTILINGUAL,
}
_PATTERNS = [(re.compile(rf"(?:{pattern})\b"), family) for pattern, family in _FAMILIES.items()]


def family_of(model: str) -> Family:
    """Looks past a gateway's prefix (`openai/gpt-4o`), a fine-tune's (`ft:gpt-4o:acme::id`) and a date."""
    name = model.strip().lower().rpartition("/")[2].removeprefix("openai:").removeprefix("ft:")
    return next((family for pattern, family in _PATTERNS if pattern.match(name)), _OTHER)
