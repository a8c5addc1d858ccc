"""Words that tell business from chat."""

from keepline_service.facts.cues import any_of, other_than

# What is owed or done in any trade. It tells support from chat where the grammar is the same.
BUSINESS = r"\b" + any_of(
    "refund replac credit voucher parcel package order account booking booked reserv ticket claim policy bill invoic"
    " payment fee\\b fees charge card deliver ship subscription cancel upgrad escalat engineer technician courier"
    " label statement contract tariff funds deposit transfer password warehouse depot repair receipt licen"
    " manager supervisor department driver email sms"
)
_CHAT = (
    r"\b(?:lov(?:e|ed|ing)|fun|amazing|awesome|excit\w+|inspir\w+|wow|haha|cool|dreams?|friends?|family|kids|life"
    r"|lives|yourself|together|enjoy\w*|proud)\b"
)

SMALL_TALK = any_of(
    "hi hello hey there thanks thank you so very much ok okay yes yeah no nope sure great good fine perfect"
    " bye goodbye morning afternoon evening night welcome you're are how i i'm am can may help assist today"
    " is that that's all it's it a have nice day too and for your the anything else with my pleasure problem"
    " lot cool 你好 您好 在吗 在的 谢谢 感谢 多谢 好的 好 嗯 哦 哈 啊 呀 的 了 亲 您 你 再见 拜拜 不客气"
    " 不用谢 没事 收到 请问 有什么 可以 能 帮 吗 还 没有 早上 晚上 非常 祝 生活 愉快"
)

AGENT_CUES = {
    "matter": (r"\b(?:you|your|the|this|that)\b|\d",),
    # A speaker's own life and feelings, or a timetable.
    "chat": (
        rf"\bmy {other_than('colleague colleagues manager supervisor team end side word apologies')}\b",
        _CHAT,
        r"\b(?:lately|recently|always|ever|someday|sometime|last (?:week|month|year|weekend))\b",
        r"\b(?:leaves?|departs?|arrives?) (?:\S+ ){0,4}(?:at|by) \d\d?:\d\d",
    ),
    "business": (BUSINESS,),
}

USER_CUES = {
    "chat": (_CHAT,),
    "business": (BUSINESS,),
}
