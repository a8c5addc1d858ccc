"""The language knowledge that recall needs."""

STOP_WORDS = frozenset(
    """a about above after again all also am an and any are as at be because been before being both but by can
    could d did didn do does doesn doing don down during each for from had has have having he her here hers him
    his how i if in into is isn it its just ll m me more most my myself no nor not now of off oh ok okay on once
    only or other our ours out over own please re s same she should so some such t than thank thanks that the
    their them then there these they this those through to too under until up us ve very was wasn we were what
    when where which while who whom whose why will with would yeah yes you your yours hi hello hey bye""".split()  # noqa: SIM905
)
STOP_CHARACTERS = frozenset("的了是在我你您他她它们吗呢吧啊呀哦嗯和与及也都就还又这那个有请问好谢不什么哪多少一下")

# Forms that a suffix stemmer cannot bring together.
IRREGULAR = {
    form: base
    for base, forms in {
        "begin": "began begun", "break": "broke broken", "bring": "brought", "build": "built", "buy": "bought",
        "catch": "caught", "child": "children", "choose": "chose chosen", "come": "came", "draw": "drew drawn",
        "drink": "drank", "drive": "drove driven", "eat": "ate eaten", "fall": "fell fallen", "feel": "felt",
        "find": "found", "fly": "flew flown", "forget": "forgot forgotten", "get": "got gotten",
        "give": "gave given", "go": "went gone goes", "grow": "grew grown", "hear": "heard", "hold": "held",
        "keep": "kept", "know": "knew known", "lose": "lost", "make": "made", "man": "men", "meet": "met",
        "pay": "paid", "person": "people", "ride": "rode ridden", "run": "ran", "say": "said", "see": "saw seen",
        "sell": "sold", "send": "sent", "sing": "sang sung", "sleep": "slept", "speak": "spoke spoken",
        "spend": "spent", "steal": "stole stolen", "swim": "swam", "take": "took taken", "teach": "taught",
        "tell": "told", "think": "thought", "wear": "wore worn", "win": "won", "woman": "women",
        "write": "wrote written",
    }.items()
    for form in forms.split()
}  # fmt: skip

# Words between an identifier and what it identifies: "order number is 123", "订单编号是123".
LABEL_FILLERS = frozenset({"number", "num", "id", "code", "ref"})
LABEL_FILLER_CHARACTERS = "号码编为是的"

MONTHS = (
    "january february march april may june july august september october november december".split()  # noqa: SIM905
)
DAYS_AGO = {"yesterday": 1, "昨天": 1, "昨晚": 1, "前天": 2}

# The message points back at the conversation itself.
ABOUT_THE_PAST = (
    r"\b(?:you|i|we) (?:\w+ )?(?:said|told|mentioned|promised|agreed|discussed|talked about|gave"
    r"|recommended|suggested)\b"
    r"|\b(?:did|didn't|have|haven't) (?:you|i|we) (?:\w+ )?(?:say|said|tell|told|mention|promise|agree|discuss|give"
    r"|talk|ask|recommend|suggest)|\bremind me\b|\b(?:do|can) you (?:still )?(?:remember|recall)\b"
    r"|\bwhat(?:'s| is| was| are| were) my\b|\blast time\b|\bback then\b"
    r"|之前|先前|此前|刚才|上次|上回|当时|最开始|一开始|还记得|记不记得|提醒我|再说一[遍下次]|答应|承诺|说过|提过|提到"
    r"|前面[说提]|我的.{1,10}(?:是多少|是什么|是啥|是哪)|我叫什么|来着"
)
# The sentence asks for information.
QUESTION = (
    r"[?]|^(?:what|when|where|which|who|whose|why|how|tell me|list|name|describe)\b"
    r"|吗|什么|多少|哪|谁|几[个点号天次]|怎么|如何|是否|啥|告诉我"
)
PAST_TENSE = (
    r"\b(?:did|didn't|was|wasn't|were|again|earlier|before|ago)\b"
    r"|[说提讲问去买给]过|那[个家次天]|再[说告发]|昨天|上[周个]|去年"
)
# The question is about something that was just said.
ANAPHOR = r"\b(?:it|its|that|this|they|their|them|there|those|these|you|your)\b|[它这]|[他她]们?家|那[里儿边]"
# It has the form of a question, but asks for something to be done.
REQUEST = (
    r"\b(?:can|could|would|will) (?:you|we|i)\b(?! (?:please )?(?:tell|remind))|\bis (?:it|that) possible\b"
    r"|\b(?:is|are) there\b|\b(?:how|what) about\b|\bdo you have\b"
    r"|帮我|麻烦|推荐[一个给]|给我?推荐|能不能|可不可以|有没有|有.{0,12}吗|哪[里儿家个].{0,4}有|还有"
)
# What comes before an identifier that is being given, or before a list of them.
SUPPLIES = r"(?:\b(?:is|are|am|it's|i'm)|[是为:])\W{0,3}(?:[\w-]*\d[\w-]*(?:,| and|、|和)\W{0,3})*$"
