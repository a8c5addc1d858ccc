"""How an agent commits to something."""

from keepline_service.facts.cues import other_than
from keepline_service.facts.language.grammar import (
    ADVERBS,
    BE,
    FOR_YOU_ZH,
    IN,
    OBJECT,
    PARTICIPLE,
    SERVE_ZH,
    VERB,
    WILL,
)

_DAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|tomorrow|tonight|today)"
_WHEN = (
    rf"\b(?:{_DAY}|shortly|overnight|asap|(?:right|straight) away|this (?:morning|afternoon|evening|week)"
    r"|(?:within|in) (?:\S+ ){1,4}(?:minute|hour|day|week)s?|within the hour|next (?:\w+ )?(?:week|month|bill|cycle)"
    r"|(?:by|before|until|on) (?:the \d+\w\w|\d+ ?[ap]m|\d+ [a-z]{3,9}|noon|midnight|(?:the )?end of|close of))\b"
)
_WHEN_ZH = (
    r"(?:[今明后当次][天日晚早]|(?:小时|分钟|天|日|周|月)[之以]?[内后前]|[本下次]个?(?:周|月|账期|版本)|月底|下班前"
    r"|工作日|(?:周|星期)[一二三四五六日末]|最[迟晚]|[上下]午|\d[点号]前|马上|立[即刻]|尽快|稍后|随后|这就|回头"
    r"|[一待等]会儿?|晚点|第一时间|届时)"
)
_DOING = other_than(
    "looking checking seeing searching trying reviewing verifying finding reading waiting going doing thinking"
    " hoping having using showing feeling experiencing missing assuming asking pulling working planning learning",
    ending="ing",
)

CUES = {
    "intention": (
        # "I'll send the label"
        rf"\b(?:i|we|they|someone|our \w+|team){WILL}{ADVERBS}(?:{VERB}|be {_DOING}\b|see to\b|look after\b)",
        # "I'll look and text you"
        rf"\b(?:i|we){WILL}[^,]* and {VERB} you\b",
        # "I'm sending the label"
        rf"\b(?:i|we){BE} {ADVERBS}{_DOING} (?:{OBJECT}\b|\W?\d)",
    ),
    "future": (
        # "It will ship"
        rf"(?:[^u]|[^o]u){WILL}{ADVERBS}(?:{VERB}|be (?:with|back|ready|there|on|in|out)\b|go\b|show\b)",
        # "It should arrive"
        r"\bshould (?:be (?:with|back|ready)|arrive|reach|land|appear|clear|show)\b",
        # "It is being repaired"
        rf"\b(?:is|are) (?:being {PARTICIPLE}|coming|heading|going out)",
    ),
    "scheduled": (
        rf"\b(?:i|we){WILL}|\b(?:goes|ships|your \w+ arrives|starts|lands|takes effect"
        r"|(?:is|are) (?:scheduled|due))\b",
        rf"\bshould be {PARTICIPLE}|(?:^|[^不机体社开员])会[^员议]",
    ),
    "promise": (
        # "It will be refunded"
        rf"{WILL}{ADVERBS}(?:be {ADVERBS}(?:{PARTICIPLE}|in touch)|have (?:\S+ ){{1,4}}{PARTICIPLE})",
        # "You will receive"
        rf"\byou(?:{WILL}| should ){ADVERBS}(?:receive|hear|(?:get|see|have) (?:{OBJECT}\b|\W?\d))",
        # "The courier will call you"
        rf"[a-z]{{3}}{WILL}{ADVERBS}{VERB} (?:\w+ )?your?\b|\bconsider it done\b",
        # "Your parcel will arrive"
        rf"\byour (?:[^ ,]+ ){{1,4}}will {ADVERBS}(?:arrive|appear|reach|be (?:back|ready|with))\b",
        # "Expect a call"
        r"(?:^\W*|\byou can )expect (?:an?|the|your|it|to)\b|\bleave (?:it|that|this) with (?:me|us)\b",
        # "I promise"
        r"\b(?:i|we) (?:promise|guarantee|undertake|commit to)\b|you have my word",
        # "仓库会重新发货"
        rf"(?:^|[^不机体社开员您你已])(?:会[^员议]|将[^近就])[^,;了]{{0,20}}(?:{SERVE_ZH}|您)|将[于在会]"
        r"|[您你][会将]+收到",
        # "我们一定"
        r"(?:我们?|我[司行]|这边|专[员人]|同事|师傅|他们)[^,;不已]{0,4}(?:会[^员议]|一定)",
        # "明天给您回电"
        rf"(?:^|[,;])[^,;已]*(?:{_WHEN_ZH}|一定|预计)[^,;已]{{0,12}}(?:{SERVE_ZH}|[给为帮跟和与诉知]您)(?:[^了过的]"
        r"|$)",
        # "帮您盯着"
        rf"{FOR_YOU_ZH}(?:盯|跟进|留意)[^了]*$|就(?:告诉|通知|联系|[给为帮])您[^了]*$",
        # "我们承诺"
        r"(?:^|,|我们?|这边)(?:向您|跟您)?(?:承诺|保证[^金])|(?:我们?|我司|本店|商家|平台)[来全额部]*(?:承担|负责)",
        # "这边为您办理"
        rf"(?:我们?|这边)[^,;已刚]{{0,6}}(?:{FOR_YOU_ZH}{IN}{{0,2}}{SERVE_ZH}|赔|补偿您)[^了过]*$",
    ),
    # The one kind of promise that is worded as a denial.
    "waiver": (
        r"\b(?:won't|will not|will never) (?:be )?(?:charge|bill|pay|have to pay|lose)",
        r"\b(?:won't|will not) (?:\S+ ){1,4}again\b|\bthere(?: will|'ll) be no (?:\w+ )?(?:charge|fee)",
        r"\b(?:i|we)(?: will|'ll) never (?:\S+ ){1,6}your?\b",
        r"\b(?:i|we) (?:promise|guarantee)\b",
        r"不会?再?向?您?(?:收[取您]|扣[费款您])|不会(?:再|让您)",
    ),
    "deadline": (_WHEN, _WHEN_ZH),
    "procedure": (
        r"\b(?:let you know|keep you posted)\W*$",
        rf"{WILL}{ADVERBS}(?:need|have to|require|look (?:up|at|for|it)|search|try|be happy|be glad|pull|leave you"
        r"|leave it)\b",
        r"\b(?:take|have|taken|took) an? (?:\w+ )?(?:look|moment|second)\b|\bgive (?:\w+ ){1,2}a (?:try|go|shot)\b",
        r"\b(?:that's|that is|duly) noted\b",
        r"\bin mind\b|\bdo (?:my|our) best\b|\bget (?:right on|started)\b|\bpulled up\b|\bhope\b|\badvice\b",
        r"\b(?:keep|keeps) (?:on |it up|\w+ing\b)",
        rf"(?:{FOR_YOU_ZH}|我们?)(?:先|来|再|这就|马上)?(?:查|看|核实|核对|确认一下|找|推荐|介绍)|建议|^请",
    ),
}
