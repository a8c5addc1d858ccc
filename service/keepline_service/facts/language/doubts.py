"""Words that keep a clause from stating anything: questions, conditions, guesses and refusals."""

QUESTION = (r"\?[\s*]*$", r"[吗么呢][\s。!]*$", "请问|是否|要不要")
HYPOTHETICAL = (
    r"\b(?:if|unless|in case|in the event|provided that|as long as|assuming|should you|depending)\b",
    r"^\W*(?:should|had|were) (?:the|it|this|that|there|your)\b",
    r"\b(?:once|after|when) (?:you|i have|i get|confirmed)\b",
    r"如果|假如|要是|倘若|若|一旦|万一|的话(?:[^费]|$)|如(?:有|需|您|确|果|遇|未|经|属)",
)
# An "if" that conditions nothing but the offer of more help.
COURTESY = (
    r"if (?:you (?:have|need) (?:any|further|more)|there(?:'s| is| are) any)",
    r"let (?:me|us) know if",
    r"如(?:果您?)?还?有(?:任何|其他)?(?:疑问|需要)|如有(?:任何|其他)问题",
)
UNSURE = (
    r"\b(?:might|maybe|perhaps|possibly|probably|usually|typically|normally|generally|would|could)\b",
    r"\bmay (?:be|have|not|take|get|receive|qualify)\b",
    "可能|也许|或许|大概|一般|通常|尽量|争取",
)
REFUSAL = (
    r"\b(?:not|cannot|unable|never|nothing|no longer|unsuccessful|neither|non-?refundable|ineligible)\b|n't\b",
    r"\bno (?:\w+ )?(?:refund|compensation|discount|credit|booking|reservation|change)",
    "无法|不能|不会|不予|不支持|不可|没法|没办法|没有|还没|尚未|并未|未能|暂未|不了",
    "不参[与加]|不适用|不享受|不符合|失败|拒绝",
)

CUES = {"question": QUESTION, "hypothetical": HYPOTHETICAL, "courtesy": COURTESY, "unsure": UNSURE, "refusal": REFUSAL}
# An opening "once" makes a sentence too loose to keep as a fact, but a payout in it is still checked.
AGENT_CUES = CUES | {"hypothetical": (*HYPOTHETICAL, r"^\W*once\b")}
