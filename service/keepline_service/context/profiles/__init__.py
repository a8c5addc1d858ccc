"""One profile for each provider's rules on message lists."""

from keepline_service.context.profiles.anthropic import Anthropic
from keepline_service.context.profiles.base import Profile
from keepline_service.context.profiles.chat import DeepSeek, Gemini, Mistral, OpenAI
from keepline_service.context.profiles.responses import Responses
from keepline_service.model import ProfileName, Settings
from keepline_service.tokens.families import family_of

__all__ = ["PROFILES", "Profile", "profile_for"]

PROFILES: dict[ProfileName, type[Profile]] = {
    profile.name: profile for profile in (OpenAI, Responses, Anthropic, Gemini, DeepSeek, Mistral)
}


def profile_for(settings: Settings) -> Profile:
    family = family_of(settings.model)
    return PROFILES[settings.profile or family.profile](family)
