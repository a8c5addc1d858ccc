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

# A message with no other words than these needs nothing from the past.
PLEASANTRIES = (
    "great good fine cool nice perfect awesome lovely wonderful brilliant lot much many cheers sure right got sounds"
    " help helpful appreciate morning evening night goodbye see later go ahead continue"
    " yep yeah nope everything else needed need day today bunch catch ya excellent fantastic amazing glad"
    " 多谢 感谢 非常感谢 太好了 明白了 收到 再见 行 可以 辛苦了 没问题 知道了 继续"
)

# Hints, which raise what recall gets on a turn. In any language the scores alone can do the same.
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
# It asks for the whole of the conversation, whose words it does not have.
OVERVIEW = (
    r"\b(?:summar|recap|overview|sum up|go over|review|list)\w*\b.{0,40}\b(?:we|we've|our|so far|conversation|chat)\b"
    r"|\bwhat (?:have|did) we (?:\w+ )?(?:discuss|talk|cover)|\brecap\b"
    r"|(?:总结|回顾|概括|梳理|汇总).{0,10}(?:我们|咱们|对话|聊|之前|刚才)|(?:我们|咱们).{0,6}(?:聊|说|讨论)[了过]些?(?:什么|啥|哪些)"
)
