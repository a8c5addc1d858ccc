"""How a user states a liking."""

from keepline_service.facts.language.grammar import ACTION, ADVERBS, IN, OPENS_ZH

CUES = {
    "preference": (
        # "I'd rather"
        rf"(?:^\W*|\b(?:i|we)(?: ?'d| would| do)? ){ADVERBS}(?:much )?(?:prefer|rather|sooner)\b",
        # "I like aisle seats"
        rf"\bi (?:do not |don't )?{ADVERBS}(?:like|love|enjoy|hate|dislike) [a-z]{{3,}}\b",
        # "My favourite colour is"
        r"\bmy (?:favou?rite|preferred|preference|first choice) (?:\w+ ){0,2}(?:is|are|would)\b",
        # "Tea is my favourite"
        r"\b(?:is|are) my (?:favou?rite|preference|first choice)\b",
        # "I'm a fan of"
        r"(?:^\W*|\bi(?:'m| am) )(?:not )?(?:a (?:big |huge )?fan of|keen on|fond of)\b",
        # "I can't stand"
        r"\bi(?:'ve| have) gone off\b|\bi no longer (?:like|drink|eat)\b|\bi can't stand\b",
        # "I usually pay"
        rf"\b(?:i|we) (?:always|usually|normally|generally|mostly|tend to) (?:{ACTION}|go (?:for|with)\b)",
        # "Mornings work best for me"
        r"\b(?:works?|is|are) (?:best|better|easier|easiest|more convenient) for (?:me|us)\b|\bsuits? (?:me|us)\b",
        # "I'm happier with"
        r"\bwe like to\b|\b(?:happier|more comfortable|better off) (?:with|\w+ing)\b",
        # "Ideally"
        r"\b(?:ideally|preferably|my thing)\b|\b(?:is|are|would be) (?:preferred|preferable|ideal)\b",
        # "A window seat would be nice"
        r"^\W*an? (?:[\w-]+ ){1,4}would be (?:nice|good|great|better|best|lovely)\b",
        # "我喜欢靠窗"
        rf"我{IN}{{0,4}}(?:喜欢|偏[好爱向]|中意|钟意|讨厌|习惯|倾向|爱[吃喝用]|更愿意|更想)[^,。!]|宁[愿可肯]"
        r"|的话?(?:最|就?更|就)好",
        # "最好发顺丰"
        rf"{OPENS_ZH}(?:最好[^的了]|优先|首选|尽量|(?:比较|更|不太?)(?:喜欢|习惯))"
        rf"|还是{IN}{{1,10}}(?:(?:比较|更)(?:好|方便|合适)|(?:好|方便)一?[些点])",
        # "平时都喝美式"
        r"(?:平[时常]|一般|通常|一直|向来)都?是?只?[喝吃用穿选坐住买走]",
    ),
    # Praise for what the other person just said.
    "reaction": (
        r"\b(?:like|love|enjoy|hate) (?:that|this|how|your|you|these|what|them|seeing|hearing|the (?:way|idea))\b",
        r"\b(?:things?|what|something|people|ones?) (?:that )?i (?:like|love|enjoy)\b",
    ),
}
