"""How a user requires or forbids something."""

from keepline_service.facts.cues import any_of, other_than
from keepline_service.facts.language.grammar import ACTION, IN, OBJECT, OPENS, PARTICIPLE

_PLURAL = other_than("thanks worries problems news updates regrets", ending="s")
_LIMIT = any_of("here under below above before after by between within less no")

CUES = {
    "constraint": (
        # "Don't call"
        rf"{OPENS}(?:never|do not|don't|dont|do n't) (?:ever |you dare )?(?:{ACTION}|(?:give|let) (?:my|any|it|out))",
        # "Stop calling"
        rf"{OPENS}(?:stop|quit|avoid|no more) \w+ing\b|\bunder no circumstances\b|\bon no account\b",
        # "Only deliver to the office"
        rf"{OPENS}(?:only|always) (?:{ACTION} (?:{OBJECT}|to|by|on|in|with|after)\b|(?:\w+ ){{1,3}}(?:can|may) )",
        # "It must arrive"
        rf"\b(?:must|mustn't|(?:are|is|'re) not (?:allowed )?to|(?:should|may) (?:not|never))"
        rf" (?:not |never |only |always )?(?:{ACTION}|be {PARTICIPLE}|be (?:kept|left|{_LIMIT})\b"
        r"|have (?:an? [^l]|\w+-\w))",
        # "It has to be signed"
        rf"\b(?:has to|have to|needs to|need to|cannot|can't) (?:not |never )?be (?:{PARTICIPLE}|kept|left"
        rf"|{_LIMIT})\b",
        # "No later than"
        r"\b(?:has|needs) to (?:arrive|get here|stay|go|come)\b|\bat the (?:very )?latest\b|\bno later than\b",
        # "Make sure nobody"
        r"(?:make|be) sure (?:\S+ ){0,4}(?:\w+n't|not|never|nobody|no one)\b|\bnot an option\b",
        # "Make sure it is sealed"
        rf"{OPENS}(?:make sure|ensure) (?:\S+ ){{0,4}}(?:it's|is|are) (?:kept|{PARTICIPLE})",
        # "I'm not available"
        r"\b(?:i'm|i am|we're|we are) (?:not available|unavailable|not (?:at )?home|only (?:\w+ )?(?:free|home|in"
        r"|available))\b|\b(?:i|we) (?:can only|(?:will )?only (?:accept|want|take|use))\b"
        r"|\b(?:me|us|email|text|phone|weekdays|mornings|cash) only\b",
        # "No calls, please"
        rf"^\W*(?:please |absolutely )?no (?:[\w-]+ ){{0,2}}{_PLURAL}"
        r"(?:[,.!]|$| (?:please|after|before|on|at)\b)",
        # "I don't want any"
        r"\b(?:i|we) (?:don't|dont|do not|never) (?:want (?:any\w*|an?|my|you|to (?:get|receive|be))|consent"
        r"|authori[sz]e)\b",
        # "I'm allergic"
        r"\b(?:i'm|i am|is|are|we're) (?:\w+ly )?(?:allergic|\w+ intolerant|diabetic|deaf|blind|co?eliac)\b",
        # "I'm vegan"
        r"\b(?:i'm|i am|we're|we are) (?:a )?(?:vegan|vegetarian)\b",
        # "I have a nut allergy"
        r"\b(?:have|has) an? (?:\w+ ){1,2}allergy\b|\bi use a wheelchair\b",
        # "I can't pay more than"
        r"\b(?:i|we) (?:can't|cannot|can not|won't) (?:eat|accept|(?:spend|pay|go) (?:more than|over|above))\b",
        # "I can't answer during"
        r"\b(?:i|we) (?:can't|cannot|won't) (?:take|do|make|pay|answer|receive|travel|be) (?:\S+ ){0,3}"
        r"(?:during|before|after|between|more than|on \w+days?)\b",
        # "Nobody else may"
        r"\b(?:nobody|no one) (?:\w+ ){0,3}(?:may|should|is (?:to|allowed))\b|\bat all times\b",
        # "My budget is"
        r"\b(?:my|our) (?:max\w* )?budget is\b",
        # "不要放快递柜"
        r"(?:^|[^要])不要[^紧了,。!]|不[准许][^时确,。!]|(?:^|[^怪舍记见由恨巴懂晓])不得[^不了已]|勿|禁止|严禁|甭",
        # "别打电话"
        r"(?:^|[^特分区识级个性告类差辨])别[^,;的人处墅扭客急担提说]|别提[前交]|我只要"
        r"|(?:千万|绝对?|一定|一律|任何人|谁|你们)[都也]?不[能可]|(?:^|,)少[给跟来]",
        # "不方便接电话"
        r"不可以[^吗么?]*$|不方便(?:收|接|取|签)",
        # "必须本人签收"
        r"必须|务必|一定[要得]|只(?:能|接受|可以|收|认|允许)|我只有[^,]{0,8}(?:在|有空|方便|能)"
        r"|最[晚迟][^,]{0,8}[得要前]",
        # "我对花生过敏"
        r"过敏|忌口|(?:^|[^能])不能(?:[吃喝放]|超过|[低高晚早]于)|我不[吃喝]|[接收]不了(?:电话|货|快递)|不接受"
        rf"|预算{IN}{{0,4}}(?:超过|以内|最多|上限|只有)",
    ),
    # The words of a constraint in a story, a figure of speech or the speaker's own plan.
    "narrative": (
        r"\b(?:never|always) (?:\w+(?:[^e]ed|ing|[^s]s)|heard|seen|felt|thought|knew)\b|\bonly imagine\b",
        r"\bstop (?:apologi[sz]ing|saying|telling me|wasting)\b",
        r"\bif (?:\w+ ){1,3}(?:can't|cannot|can only)\b|\bthat needs? to be\b|\bi (?:heard|was told)\b",
        r"\b(?:i|it|that) must (?:say|admit|add|visit|feel|take)\b",
        "(?:必须|一定[要得]|只能)得?(?:去|这样|说|等)",
    ),
    # What a search must satisfy binds that search only.
    "search": (
        r"\b(?:looking for|search|find (?:me|an?|one)|depart\w*|leave (?:after|on|from|by|at \d))\b",
        r"\barrive (?:\w+ ){0,4}(?:by|before|at) \d\d?:\d\d",
        r"找(?:一|个|家)|推荐(?:一|个)",
    ),
}
