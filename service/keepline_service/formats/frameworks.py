"""Recognises the forms of message that Keepline does not read, so that a refusal can name the way in."""

from keepline_service.model import Json

_CONVERT = (
    'Send it in Chat Completions form: a "role" and a "content", with calls in "tool_calls" and each result in a '
    'message whose role is "tool"'
)
_LANGCHAIN = "it is a LangChain message. Convert it with langchain_core.messages.convert_to_openai_messages"
_VERCEL = f"it is a Vercel AI SDK message. {_CONVERT}"
_GEMINI = f"it is in Gemini's own form, with \"parts\". {_CONVERT}, as Gemini's OpenAI-compatible endpoint takes it"
_BEDROCK = f'it is a Bedrock Converse message, whose blocks have no "type". {_CONVERT}'
_NO_ROLE = f'it has a "type" where a message has a "role". {_CONVERT}'
_BARE_BLOCK = 'it is one part of a message. Put it in the "content" of a message that has a "role"'

_LANGCHAIN_TYPES = ("human", "ai", "system", "tool", "function", "chat", "constructor")
_BLOCK_TYPES = ("text", "input_text", "output_text", "image_url", "thinking", "tool_use", "tool_result")
_VERCEL_TYPES = ("tool-call", "tool-result", "tool-approval-request", "tool-approval-response")
_BEDROCK_KEYS = frozenset({"text", "image", "document", "video", "toolUse", "toolResult", "reasoningContent"})


def why_unreadable(item: Json) -> str:
    """The cause and the way in, or an empty string for a message in a form that Keepline reads."""
    kind, content = item.get("type"), item.get("content")
    if isinstance(kind, str) and kind not in ("", "message"):
        if kind in _LANGCHAIN_TYPES or kind.endswith("MessageChunk"):
            return _LANGCHAIN
        if kind in ("user", "assistant") or ("role" in item and "content" in item):
            return _NO_ROLE if "role" not in item else 'a message\'s "type" must be "message" or absent'
        return _BARE_BLOCK if kind in _BLOCK_TYPES else ""
    if isinstance(parts := item.get("parts"), list) and parts and not content and not item.get("tool_calls"):
        return _VERCEL if isinstance(parts[0], dict) and "type" in parts[0] else _GEMINI
    for block in content if isinstance(content, list) else ():
        if isinstance(block, dict):
            if is_vercel_part(block):
                return _VERCEL
            if "type" not in block and not _BEDROCK_KEYS.isdisjoint(block):
                return _BEDROCK
    return ""


def is_vercel_part(block: Json) -> bool:
    kind = block.get("type")
    return kind in _VERCEL_TYPES or (kind == "image" and "image" in block) or (kind == "file" and "mediaType" in block)
