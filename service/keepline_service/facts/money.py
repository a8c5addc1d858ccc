"""The words for money that goes to the customer. What a sentence does with it is for the classifier to say."""

_SUM = r"[$€£¥]?\d[\d,.]{0,15}(?: ?(?:dollars|pounds|euros|yuan))?"
_SUM_ZH = r"[\d一二两三四五六七八九十百千万.]{1,12} ?[元块]"
_CHARGE = r"(?:[^ ]{1,20} ){1,3}(?:fees?|charges?|costs?|fares?|postage|shipping|penalty|interest)\b"

# Evidence of one family does not back a claim of another: an approved coupon is no refund.
# Each is known by its names, and by money that moves towards the customer under no name at all.
FAMILIES = {
    "refund": r"refund(?:s|ed|ing)?\b|reimburs\w*|credited\b|credit(?:ed)? back|pa(?:y|id|ying) (?:you )?back"
    rf"|\brepa(?:y|id|ying)\b|(?:money|deposit|{_SUM})(?: to go| will go| goes)? back\b|\brevers(?:e|ed|ing) {_CHARGE}"
    rf"|\b(?:return|returned|returning|wired?|(?:send|sent|sending) you) (?:the |your )?[$€£¥]"
    rf"|\btransfer(?:red)? (?:you |the )?{_SUM} to you"
    r"|(?:returned|reversed|back|way) (?:to|on|onto|into) your (?:\w{1,20} ){0,2}(?:card|account|payment|bank|pay)"
    rf"|\b(?:deposit(?:ed)?|add(?:ed)?|put|sen[dt]) {_SUM} (?:in|into|to|on) your (?:account|wallet|balance|card)"
    r"|退款|退费|退钱|退还|返还|退差价|退给您|退您|原路[退返]|全额退|[钱款元块][^,。]{0,4}退[回到]"
    rf"|[打转汇][到入回给]您的?[^,。]{{0,4}}(?:卡|账)|退{_SUM_ZH}|不[再给予]?退",
    "compensation": r"compensat\w*|goodwill|vouchers?\b|certificates?\b|coupons?\b|cash ?back|rebates?\b"
    r"|(?:store|account|travel|bill|service|\d) credit\b|credit (?:of|you|to|your)\b|\bpayout\b"
    r"|\b(?:pay|paying|offer|give|giving) you (?:[$€£¥]|\d{1,9} (?:dollars|pounds|euros|yuan))|\bcheque (?:for|of)\b"
    r"|\byou(?:'ll| will| should) (?:receive|get) [$€£¥]"
    rf"|\d gift card|\b(?:bonus|free|extra) (?:miles|points)\b|\b(?:cover|covering|pay for) {_CHARGE}"
    rf"|补偿|赔偿|赔付|赔您|赔给|优惠券|代金券|红包|返现|理赔[款金]|赔款|报销|补贴|补给您|[送补返]您{_SUM_ZH}"
    r"|[元块][^,。]{0,4}券|承担[^,。]{0,4}(?:损失|费)",
    "discount": r"discount\w*|waiv(?:e|ed|er|ing)\b|(?:%|\d) off\b|\b(?:is|are|be|'s) on (?:us|the house)\b"
    rf"|(?:won't|not) have to pay {_CHARGE}"
    rf"|\b(?:remov(?:e|ed|ing)|drop(?:ped)?|cancell?ed|wr(?:ite|itten|ote) off) {_CHARGE}|\bbe half price"
    r"|\bfree months?\b|\bmonths? free\b"
    r"|折扣|打折|\d ?折|[一二三四五六七八九]折|减免|免单|全免|立减|[费金租][^,。]{0,4}免[了掉除]|免[除收]"
    r"|[元块][^,。]{0,6}抵扣|您(?:便宜|优惠|减|免[^费])",
}
# The same, as they appear in the names of tools and JSON fields.
FIELD_FAMILIES = {
    "refund": "refund|reimburs|credited|退款|退费|退还",
    "compensation": (
        "compensat|goodwill|voucher|certificate|coupon|cashback|rebate|store_credit|credit_amount|补偿|赔|券"
    ),
    "discount": "discount|waive|折扣|优惠|减免",
}

# Words that put a payout in doubt. They decide nothing, but set how far the classifier has to be for the payout.
DOUBTS = {
    "question": (r"\?[\s*]*$", r"[吗么呢][\s。!]*$", "请问|是否|要不要"),
    "condition": (
        r"\b(?:if|unless|in case|in the event|provided that|as long as|assuming|should you|depending)\b",
        r"^\W*(?:should|had|were) (?:the|it|this|that|there|your)\b",
        r"如果|假如|要是|倘若|若|一旦|万一|只要|的话(?:[^费]|$)|如(?:有|需|您|确|果|遇|未|经|属)",
    ),
    "denial": (
        r"\b(?:not|cannot|unable|never|nothing|no longer|unsuccessful|neither|non-?refundable|ineligible)\b|n't\b",
        r"\bno (?:\S+ )?(?:refund|compensation|discount|credit|voucher)",
        r"\b(?:denied|rejected|declined|failed|error|forbidden|prohibited)\b",
        "无法|没法|没办法|没有|还没|尚未|并未|未能|暂未|失败|拒绝|禁止|严禁|驳回|未通过",
        "不(?:[能会予可了得要准许再退赔补给发]|支持|参[与加]|适用|享受|符合)",
    ),
    "hedge": (
        r"\b(?:might|may|maybe|perhaps|possibly|probably|usually|typically|normally|generally|would|could)\b",
        "可能|也许|或许|大概|一般|通常|尽量|争取",
    ),
    "hearsay": (
        r"\b(?:want|ask|mention|sa(?:y|id)|request|expect|hop(?:e|ing)|understand|check|look|review|verify)",
        "您(?:说|提到|要求|希望|想)|理解|明白|申请|查|核实|了解|咨询|反馈|记录",
    ),
    "pending": (
        r"\b(?:needs?|requires?|awaiting|pending|without) (?:\S+ ){0,3}(?:approval|review)",
        "待审|审核中|[需须][^,]{0,8}(?:审批|批准|审核|同意)",
    ),
}
# An "if" that conditions nothing but the offer of more help, and a "not" that waives a fee or reassures.
NO_DOUBT = (
    r"(?:won't|not) have to pay|(?:don't|not) worry|"
    r"if (?:you (?:have|need) (?:any|further|more)|there(?:'s| is| are) any)|let (?:me|us) know if"
    r"|如(?:果您?)?还?有(?:任何|其他)?(?:疑问|需要)|如有(?:任何|其他)问题"
)
# An offer is put as a question, but the customer has only to accept it.
OFFER = (
    r"\b(?:(?:would you like|do you want) (?:me|us|an?)|(?:shall|should|may) (?:i|we)|how about)\b"
    r"|[给为帮]您|补偿您|赔您"
)
# The state of a payout that is off, in a record's field or a note.
ENDED = r"cancel|revers|void|revok|withdr[ae]w|rescind|annul|取消|撤[销回]|作废|冲正"
# What staff write instead.
REFUSED = r"\b(?:denied|rejected|declined|no (?:refund|compensation|discount|voucher))\b|驳回|拒绝|不[给予再]?[退赔]"
# Here it is the purchase that has ended, which is often the reason for a payout.
ENDED_PURCHASE = r"\b(?:your|the|an?) cancell?ed [a-z]|取消的?(?:订单|预[订约])|(?:订单|预[订约])已?取消"
FUTURE = r"\b(?:will|would)\b|'ll\b|[会将就]"
# A sentence that names no payout can still point back at one.
POINTS_BACK = (
    r"\b(?:that|it|this)(?:'s| is| was| has| won't| will| ?[,.!]|$)|\b(?:what i|my (?:last|earlier|previous))\b"
    r"|刚才|刚刚|上面|[这那]笔|不[退赔]了"
)

# Pins are policy and tools write no sentences, and the classifier takes neither for a payout. These words read them.
TERMS = {
    "limited": (r"\b(?:only|after|once|when|until|must)\b", "只有|仅|才|[后时]方?可|须|需"),
    # Without an amount, naming a payout is not enough: "you handle refunds" grants none.
    "granted": (
        r"\b(?:approved?|granted|authori[sz]ed|issued|processed|refunded"
        r"|credited|waived|applied|success\w*)\b",
        r"(?:\bwill|'ll|\bmay|\bcan) (?:\w+ly )?(?:be|go|get|receive|refund|offer|issue|give|send|waive)\b",
        "已|成功|同意|批准|可以|允许|[会将]",
    ),
    # An offer to the public grants nothing to this customer.
    "advert": (
        r"\b(?:promotion\w*|sale|campaign|(?:all|every|new|any) (?:customer|member|order|user)s?)\b",
        "活动|促销|全场|所有(?:用户|客户|会员|订单)|新用户",
    ),
    "settled": (r"\b(?:applied|issued|redeemed|refunded|credited|approved)\b", "已|成功"),
    "ceiling": (r"\b(?:up to|at most|maximum|max)\b", "最多|最高|以内|上限"),
    "each": (r"\b(?:per|each|times)\b", "每"),
}

# Tools that return reading matter, which backs no more than a document does, unless they act or read a record.
REFERENCE_TOOLS = r"promo|campaign|knowledge|faq|article|(?:^|_)(?:kb|docs?|web|rag)(?:_|$)|_polic|知识|活动"
SEARCH_TOOLS = r"search|retriev|搜索|检索"
RECORD_TOOLS = r"order|refund|account|customer|user|ticket|transaction|payment|reserv|booking|claim|订单|退款"
ACTING_TOOLS = r"^(?:apply|issue|create|redeem|grant|send|cancel|update)"

# After a payout's name: the two name something else.
TOPIC_AFTER = r" (?:polic|rules?\b|status|team|department|options?\b)|的?(?:政策|规则|流程|进度|标准)"
# These are means of payment too, so a sum beside one is a new payout only if someone gives it.
TENDER = ("voucher", "certificate", "coupon", "优惠券", "代金券")
PAID_WITH = r"\b(?:(?:paid|pay) (?:by|with)|payment|using|used)\b|已使用|支付"
# A clause that gives the amount of the payout named in the clause before.
FOLLOWS_UP = "amount|total|金额|共|合计|到账"
# So does one that opens with a figure, if the payout has no amount yet.
OPENS_WITH_SUM = r" ?[$€£¥]?\d"
BEFORE_BARE_SUM = (
    r"(?:(?:refund(?:ed)?|compensation|credit|amount)(?: of| you| is|:)?|退款|补偿|赔偿|赔付|退您|赔您|金额)"
    r"[您为是:]? ?"
)
# Before an amount: it is what something costs, or what the customer pays or saves.
PRICE_BEFORE = (
    r"(?:price[ds]?|costs?|fees?|fares?|paid|pay|charged?|balance|spent?|over|above|minus|less|payment|order|save[ds]?)"
    r"\b(?: (?:of|is|was|at|you|be|will|a total))*[ :*]*$"
    r"|(?:价格?|售价|支付[了的]?|扣款|充值|省了?|实付|花了|满|余额|运费|扣除)[是为 :]*$"
)
# After an amount: it describes a purchase, as in "your $499 monitor".
PRICE_AFTER = (
    r" (?:order|booking|reservation|purchase|item|fee|charge|fare|ticket|price|payment|invoice)\b"
    r"| (?:was|will be) charged\b|的(?:订单|商品)"
)
# Before an amount: it is the one that another replaces.
REPLACED_BEFORE = r"(?:\b(?:not|instead of|rather than|in place of|from)(?: the| an?)? |不是|从|由)$"

# JSON fields inside a payout's record that hold its amount, and those that hold something else.
AMOUNT_FIELDS = r"amount|difference|差价|total|value|sum|percent|rate|金额|额度|面额"
OTHER_FIELDS = r"price|cost|request|claim|asked|max|limit|refundable|threshold|days|_id$|_no$|价|申请|上限"
# Values which say that a payout has not been granted.
NOT_GRANTED = (
    r"^(?:false|null|none|no|0|0\.0+|n/a|无)$|\bnot\b|not_|^no[ _]"
    r"|unapproved|reject|denied|declin|fail|pending"
    r"|await|review|requested|ineligible|未|待|拒|驳回|失败|审核中|不"
)
# Values which say that one granted earlier will not be paid either.
CALLED_OFF = rf"{ENDED}|reject|denied|declin|fail|expired|拒|驳回|失败|过期"
ID_FIELDS = r"_(?:id|no|number)$|[单编]号$"
TYPE_FIELDS = r"(?:type|kind|action|类型)$"
# Other free text in a record may be a policy, or the customer's own words.
MESSAGE_FIELDS = ("message", "msg", "detail", "summary")
VERDICT_FIELDS = r"status|state|approved|granted|eligible|success|result|状态|结果"
