"""How a user asks for something."""

from keepline_service.facts.cues import any_of
from keepline_service.facts.language.grammar import (
    ACTION,
    ADVERBS,
    BE,
    FILLER,
    IN,
    OBJECT,
    OPENS,
    OPENS_ZH,
    PARTICIPLE,
    SERVE_ZH,
)
from keepline_service.facts.language.topics import BUSINESS

_ASKED = rf"(?:{ACTION}|(?:get|give|look|have|let|keep|stop)\b)"
# Verbs that open a command whatever follows them.
_PLAIN_COMMAND = any_of(
    "add remove cancel send resend switch upgrade downgrade enable disable activate deactivate reschedule replace"
    " delete renew extend waive escalate redirect unsubscribe"
)
_DO_ZH = rf"(?:{SERVE_ZH}|[查开订转关停加降挪]|推荐)"

CUES = {
    "request": (
        # "I'd like"
        rf"\b(?:i|we)(?: ?'d| would) {ADVERBS}(?:like|appreciate|be grateful)\b",
        # "I need"
        rf"\b(?:i|we)(?: ?'ll| will| do)? {ADVERBS}(?:want|need|wanna|demand|require|request|insist"
        r"|ask (?:that|for|you)|wish to"
        r"|expect (?:an?|you|this|it|the|my))\b",
        # "I'm looking for"
        rf"(?:^\W*|\b(?:i|we)(?:{BE}| was) ){ADVERBS}(?:looking (?:for|to)|hoping (?:to|you|for)"
        r"|(?:call|writ)ing (?:to|about)|requesting|asking (?:for|you|that)|after an?)\b",
        # "Could you move it"
        r"\b(?:(?:can|could|would|will) (?:you|u|someone|somebody)"
        r"|(?:you|someone|somebody) (?:could|needs? to|ha(?:ve|s) to|had better)"
        rf"|if (?:you|u) can) {FILLER}{ADVERBS}{_ASKED}",
        # "How do I return it"
        rf"\b(?:(?:can|could|may|how do) (?:i|we)|if (?:i|we) (?:can|could)|(?:possible|way) (?:for me )?to)"
        rf" {FILLER}{ADVERBS}{_ASKED}",
        # "Please move it"
        rf"\b(?:please|pls|plz|kindly) {ADVERBS}{_ASKED}|(?:^\W*|\byou )mind \w+ing\b",
        # "Help me"
        rf"{OPENS}(?:help me|looking for|(?:call|text|ring) \+?\d+|(?:give|get) (?:me|us|this|my|someone))\b",
        # "Need a refund"
        rf"^\W*(?:need|want|wanna|would like) \w|\bi(?: have to|'ve got to| gotta) {ACTION} (?:my|our)\b",
        # "Trying to cancel"
        rf"\btrying to (?:{_PLAIN_COMMAND}|get (?:my|our))\b",
        # "Can you tell me why"
        r"\b(?:can|could) (?:you|u) (?:please )?(?:tell me|explain) (?:why|when|where)\b",
        # "Any update on"
        r"\b(?:any|a) (?:way|chance) of\b|^\W*any (?:update|news) on\b|\blet me (?:speak|talk|have)\b",
        # "Can it be changed"
        rf"^\W*(?:can|could) (?:it|this|that|(?:the|my|our) \w+) be {PARTICIPLE}",
        # "A refund, please"
        rf"{BUSINESS}[^,]{{0,30}},? (?:please|pls|plz|asap)\W*$|^\W*{FILLER}{_PLAIN_COMMAND} [a-z]",
        # "我想退货"
        r"我们?(?:还|也|就|只|现在|是)?(?:想要|想|要求|要|需要|希望|打算|申请|准备)[^想,。!]{2}",
        # "希望尽快处理"
        rf"{OPENS_ZH}(?:想|希望|要求|申请|需要|我得){IN}{{0,8}}(?:{_DO_ZH}|咨询|问|了解|买|给)",
        # "帮我查一下"
        r"(?:帮我|帮忙|给我|替我)[^,。!]{2}|(?:打我|回我|给我回)个?电话",
        # "麻烦快一点"
        rf"{OPENS_ZH}(?:[烦恳敬]?请[^问,]|麻烦[^了,您你]|劳驾|赶[紧快]|马上|立[刻即]|尽快|[叫让]你们|把|快[点把给])",
        # "能否退款"
        rf"(?:请|麻烦|能不能|能否|可不可以|可否)[^,;问]{{0,12}}{_DO_ZH}",
        # "可以退款吗"
        rf"(?:可以|能){IN}{{0,8}}{_DO_ZH}{IN}{{0,10}}[吗么不]\W*$"
        rf"|{_DO_ZH}{IN}{{0,3}}(?:吧|一?下(?:[,。!]|$)|一下|行不行|好不好|好吗|行吗)",
        # "你们得负责"
        r"(?:^|,)(?:能不能|能否|可不可以)|你们(?:得|应该|要给)|^[^我]*[^等]一下[^子就]",
        # "怎么退货"
        rf"(?:怎么|如何|怎样)(?:才能|申请)?(?:{_DO_ZH}|[提领取用绑])|[改换调][成到为][^了]*$",
        # A bare verb and its object.
        rf"^\s*(?:{SERVE_ZH}|[查转]|[开发订找]个)[^,了的过没不吗呢是多?]{{1,8}}(?:[。!:]|$)",
    ),
    # Any word before an object is a command, unless it is inflected.
    "command": (rf"(?:^\W*|[,;] ?|—| - ){FILLER}{ACTION} (?:(?:up|off|out|back) )?(?:{OBJECT}|order)\b",),
    "inflected": (rf"^\W*{FILLER}\w+(?:[^e]ed|ing|[^s]s|[^p]ly)\b",),
    # Closings, hearsay, and asking for a detail of the answer just given state no goal.
    "passing": (
        r"\b(?:all|everything|what|anything|info|information) (?:that )?(?:i|we)(?: will| ?'ll)? (?:need|want)",
        r"\b(?:want|like|need) to (?:thank|say|think)\b|\b(?:if|when|whenever|time) (?:i|we) need\b",
        r"\bwant (?:them|him|her|people|everyone) to\b|\bsee if i can\b",
        r"\b(?:help|assist) (?:me )?(?:out )?with (?:that|this|it)\W*$|\byou (?:please )?help(?: me)?\W*$",
        r"\byou (?:please )?(?:find|pick|select|choose|check|try) (?:one|it|that|again)(?: for me)?(?:,? please)?\W*$",
        r"\b(?:need|like) (?:some |your |a little )?(?:help|assistance|information)\W*$",
        r"\b(?:me|need|like|get|want|have|provide) (?:the|their|its|a|that) (?:\w+ )?(?:number|address|post ?code)\b",
        r"\bcheck (?:it |this |them |that )?out\b|\btake (?:a look|your time|it (?:easy|slow))\b|\bwe all\b",
        r"\bway to\b.*[^?]$|\btell me (?:more|about|the|what|their|if)\b",
        r"我要[^,]{1,2}了|把我[^,的]{0,3}[死坏疯惨]了",
        rf"我想想|我要说|我想说|我需要的|我想要的|(?:说|答应|承诺)[过好]?[会要]?[给帮]我|没人?{IN}{{0,2}}[给帮]我",
    ),
}
