"""How an agent says that something is done."""

from keepline_service.facts.cues import other_than
from keepline_service.facts.language.grammar import ADVERBS, FOR_YOU_ZH, IN, OBJECT, PARTICIPLE, PAST, SERVE_ZH, VERB

_NOUN = other_than("is are was be am get got seems looks you your i it so much keep as once when")

CUES = {
    "past": (
        # "I've sent"
        rf"\b(?:i|we)(?: ?'ve| have) {ADVERBS}(?:(?:got|had) (?:\S+ ){{1,3}})?{PARTICIPLE}",
        # "We refunded the fee"
        rf"(?:^\W*|\b(?:i|we|and|our \w+) ){ADVERBS}{PAST} (?:(?:to|up|over|out) )?(?:{OBJECT}\b|\W?\d)",
        # "The depot has shipped"
        rf"\b(?:the|our|your) (?:\w+ ){{1,3}}(?:has|have) {ADVERBS}{PARTICIPLE}",
    ),
    "happened": (
        # "It was refunded"
        rf"\b(?:was|were) {ADVERBS}{PARTICIPLE}",
        # "The courier collected the parcel"
        rf"^\W*(?:the|your) (?:\w+ ){{1,4}}(?:{PAST} (?:{OBJECT}|\w+ (?:yesterday|earlier|today))\b"
        rf"|(?:is|are) {PARTICIPLE}(?:[,.!]| now|$))",
    ),
    "earlier": (r"\b(?:ago|earlier|just now|yesterday|today|this (?:morning|afternoon))\b",),
    "done": (
        # "I've cancelled it"
        rf"\b(?:i|we)(?: ?'ve| have) {ADVERBS}{PARTICIPLE} (?:it|them)\b",
        # "It has been refunded"
        rf"(?:\bhas|\bhave|'s|'ve) {ADVERBS}been {ADVERBS}{PARTICIPLE}",
        # "It is now active"
        r"(?:\bis|\bare|'s|'re) (?:(?:now|successfully|all) )+(?:\w+ed|set|active|live|complete|back|off|on)\b",
        # "It is working again"
        r"(?:\bis|\bare|'s|'re) (?:\w+ed|active|live|back \w+|working) (?:now|again)\b",
        # "That's cancelled for you"
        rf"(?:^\W*|, )(?:that|it)(?:'s| is) {PARTICIPLE}(?: for you|[,.!]|$)",
        # "You're booked"
        r"\byou(?:'re| are) (?:booked|confirmed|registered|enrolled|(?:signed|set) up|checked in)\b",
        # "Your order is cancelled"
        r"\byour (?:\S+ ){1,3}(?:is|are) (?:cancell?ed|booked|updated|approved|closed|reset|on (?:its|the) way)",
        # "The payment went through"
        r"\b(?:(?:was|is) (?:successful|complete|confirmed)|(?:went|has gone) (?:through|out))\b",
        # "I managed to move it"
        rf"\b(?:i|we)(?:'ve)? (?:was able|were able|managed) to {VERB}|\bi have you booked\b",
        # "All done, thanks"
        r"^\W*(?:that's |it's |all )*(?:done|sorted|fixed|all set)(?:[,:;]| [-—–])",
        # A note with no finite verb: "Label emailed."
        rf"^\W*(?:{_NOUN} ){{1,3}}{PARTICIPLE}(?:[,.!]|$)",
        # 已 before a verb of knowing or a state reports nothing done.
        r"(?:^|[^而早自])已经?[^经了看知明过超是有没无在很不满售收达等到,。!]",
        # "已为您退款"
        rf"(?:已|刚){IN}{{0,12}}(?:{SERVE_ZH}|{FOR_YOU_ZH})|[^没不未,](?:成功|完毕|完成)(?:[了啦,。!]|$)",
        # "地址改好了"
        rf"(?:{SERVE_ZH}[^,;不没就]{{0,4}}|[\p{{Han}}]{{2}}[^就太最很不收记听拿,)]好|搞定)[了啦]",
        # "给您备注了"
        rf"{FOR_YOU_ZH}[^,;添带造打]{{1,10}}[了啦]",
    ),
    # A reason given in passing reports nothing done for the customer, and nor does what the customer did.
    "aside": (
        r"\b(?:since|because|as|that|which|when) (?:\S+ ){1,4}(?:was|were|has|have)\b",
        r"\byou(?:'ve| have| were)(?: been)? (?:kept|put through|treated|made|left)\b",
        r"\bsorry (?:to hear|that|the|your?|it)\b|^\W*i (?:can )?(?:see|understand)\b"
        r"|已经?(?:下[架班]|停[产售]|结束|失效|截止)",
    ),
}
