"""One profile for each provider's rules on message lists."""

import re

from keepline_service.context.profiles.anthropic import Anthropic
from keepline_service.context.profiles.base import Profile
from keepline_service.context.profiles.chat import DeepSeek, Gemini, Mistral, OpenAI
from keepline_service.context.profiles.responses import Responses
from keepline_service.model import ProfileName, Settings

__all__ = ["PROFILES", "Profile", "profile_for"]

PROFILES = {p.name: p for p in (OpenAI(), Responses(), Anthropic(), Gemini(), DeepSeek(), Mistral())}

_BY_MODEL: dict[ProfileName, re.Pattern[str]] = {
    "anthropic": re.compile("claude"),
    "gemini": re.compile("gemini"),
    "deepseek": re.compile("deepseek"),
    "mistral": re.compile("(?:mis|mix|minis|magis|codes|devs|pix|vox)tral"),
}


def profile_for(settings: Settings) -> Profile:
    model = settings.model.lower()
    by_model = (name for name, pattern in _BY_MODEL.items() if pattern.search(model))
    return PROFILES[settings.profile or next(by_model, "openai")]
