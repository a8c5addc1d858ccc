"""The phrases that tell what a sentence does, as RE2 patterns over lower-case text at ASCII width."""

from keepline_service.facts.passage import any_of

# The start of a clause, after any filler.
_OPENS = r"(?:^[\s*-]*|[,;:] ?|\b(?:and|but|so) )(?:(?:ok|okay|yes|also|just|and|but|please|pls|kindly),? )*"
_OPENS_ZH = r"(?:^|[,;: ])(?:请|麻烦|但是?|还有|另外|那|你们?|您|以后|也|就)*"
_ADVERBS = r"(?:(?:\w+ly|also|now|just|already|then|still|soon|all|both|go ahead and|gone ahead and) )*"
_WILL = r"(?:'ll| will| shall|(?:'m|'re| am| are) going to) "
_CLAUSE = r"[^,;]"

# What an agent can owe a customer. Looking something up or carrying on with the task is not among them.
_OWED = any_of(
    "refund reimburse compensate credit waive replace exchange repair send resend ship reship dispatch deliver"
    " issue call phone email text notify contact follow~up get~back reach~out update~you keep~you let~you~know"
    " make~sure ensure arrange escalate cover honou?r extend expedite hold pay collect pick~up give~you~a"
    " be~in~touch"
)
_OWED_PASSIVE = any_of(
    "refunded reimbursed compensated credited waived replaced exchanged repaired sent resent shipped dispatched"
    " delivered issued notified contacted processed returned escalated collected picked~up emailed resolved"
)
_DONE = any_of(
    "cancell?ed refunded reimbursed credited waived replaced exchanged sent resent shipped dispatched issued"
    " updated changed modified booked rebooked reserved made placed created opened filed submitted processed"
    " escalated forwarded transferred added removed applied upgraded downgraded reset scheduled rescheduled"
    " arranged approved confirmed completed closed deleted unlocked activated deactivated extended emailed"
    " initiated raised logged corrected reversed restored renewed charged"
)
_OWED_ZH = any_of(
    "退款 退还 退回 退给 返还 到账 赔 补偿 补发 补寄 重发 重新发 换货 换新 更换 维修 发货 发出 寄出 发放 发送 送达 送到"
    " 派送 上门 回电 致电 联系您 与您联系 和您联系 通知 回复 答复 跟进 安排 处理 解决 减免 免除 承担 赠送 加急"
)
_DONE_ZH = any_of(
    "提交 取消 退款 退回 退还 到账 修改 更改 更新 改好 改为 改成 登记 备注 催 发放 发送 发出 发货 寄出 补发 安排 办理"
    " 处理 申请 创建 开具 开通 关闭 预订 预约 订好 升级 反馈 转交 上报 重置 解绑 绑定 通过 完成 拦截 补偿 赔付 添加 删除"
)

QUESTION = (r"\?[\s*]*$", r"[吗么呢][\s。!]*$", "请问|是否|要不要")
HYPOTHETICAL = (
    r"\b(?:if|unless|in case|provided that|as long as|assuming|should you|depending)\b",
    r"\b(?:once|after|when) (?:you|i have|i get|confirmed)\b",
    r"如果|假如|要是|倘若|若|一旦|的话|如(?:有|需|您|确|果|遇|未|经|属)",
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
    r"\b(?:not|cannot|unable|never|no longer|unsuccessful|neither|non-?refundable|ineligible)\b|n't\b",
    r"\bno (?:\w+ )?(?:refund|compensation|discount|credit|booking|reservation|change)",
    "无法|不能|不会|不予|不支持|不可|没法|没有|还没|尚未|并未|未能|暂未|不了|不参[与加]|不适用|不享受|不符合|失败|拒绝",
)

AGENT = {
    "promise": (
        rf"\b(?:i|we|team|agent|specialist|technician|manager|supervisor|someone|courier|driver|colleague|they)"
        rf"{_WILL}{_ADVERBS}{_OWED}\b",
        rf"\b(?:i|we){_WILL}{_ADVERBS}(?:have|get|process|apply|add) (?:\S+ ){{1,4}}"
        rf"(?:{_OWED_PASSIVE}|refund|credit|voucher|discount|call)\b",
        rf"(?:\bwill|'ll) {_ADVERBS}be {_ADVERBS}{_OWED_PASSIVE}\b",
        rf"\byou{_WILL}{_ADVERBS}(?:receive|get (?:an?|your|the|\W?\d)|hear|see the (?:refund|credit|money))",
        r"\b(?:refund|replacement|credit|voucher|money|parcel|package|order)s? (?:\S+ ){0,4}will "
        r"(?:arrive|appear|reach|ship|go|show|be (?:back|in|with))\b",
        r"\b(?:i|we) (?:promise|guarantee)\b|you have my word",
        rf"(?:[会将]|马上|立即|立刻|尽快|稍后|这就|一定){_CLAUSE}{{0,20}}{_OWED_ZH}",
        rf"(?:今天|明天|今晚|后天|(?:小时|天|工作日)之?内){_CLAUSE}{{0,4}}[给为帮]您{_CLAUSE}{{0,6}}{_OWED_ZH}",
        r"(?:我们?|这边)(?:向您|跟您)?(?:承诺|保证)",
        rf"(?:我们?|这边){_CLAUSE}{{0,4}}(?:[给为]您(?:补偿|补发|赔)|(?:补偿|赔偿|赔付)您)",
    ),
    # Any other undertaking is worth keeping only with a deadline.
    "undertaking": (rf"\b(?:i|we){_WILL}",),
    "deadline": (
        r"\bwithin (?:\S+ ){1,3}(?:hour|day|week)s?\b",
        r"\b(?:by|before) (?:tomorrow|tonight|the end of|end of|(?:mon|tues|wednes|thurs|fri|satur|sun)day)",
    ),
    "procedure": (
        rf"{_WILL}{_ADVERBS}(?:need|have to|require|look|search|try|book|be happy|be glad|assume)\b",
    ),
    "done": (
        rf"\b(?:i|we)(?:'ve| 've| have)? {_ADVERBS}{_DONE}\b",
        rf"\b(?:has|have|'s|'ve) {_ADVERBS}been {_ADVERBS}{_DONE}\b",
        rf"\b(?:was|were|is|are) (?:now |successfully )+{_DONE}\b",
        r"\b(?:was|were) (?:shipped|dispatched|refunded|issued|sent|credited|processed|approved)\b",
        r"\b(?:booking|reservation|payment|cancellation|refund|change|update|order|exchange|return)"
        r" (?:\S+ ){0,6}(?:was|is) (?:successful|complete|confirmed)\b",
        rf"\bi was able to (?:book|reserve|cancel|change|update|refund)\b|\bi have you booked\b",
        rf"已经?{_CLAUSE}{{0,12}}{_DONE_ZH}|{_DONE_ZH}(?:成功|好了|完毕)",
    ),
    # Said with the same verbs, but nothing was done for the customer.
    "aside": (
        r"\bmade (?:an? )?(?:mistake|error)|\b(?:since|because|as) (?:\S+ ){1,4}(?:was|were|has|have)\b",
    ),
    "question": QUESTION,
    "hypothetical": HYPOTHETICAL,
    "courtesy": COURTESY,
    "unsure": UNSURE,
    "refusal": REFUSAL,
}

_HANDLING = any_of(
    "leave call phone ring text email contact send ship deliver charge bill use share put give cancel change"
    " substitute replace include add sign renew knock bend book touch store sell mention recommend suggest"
)
_HANDLING_ZH = any_of(
    "放 打电话 打给 联系 发 寄 送 扣 用 泄露 透露 取消 改 换 加 敲 按 推荐 告诉 打扰 续费 拆"
)
_ACTIONS = any_of(
    "cancel refund return exchange replace change update send book reserve find check help switch upgrade add"
    " remove reset ship resend reschedule track fix give get make notify transfer modify process look tell"
)

USER = {
    "request": (
        rf"\b(?:i|we)(?: ?'d| would) {_ADVERBS}like\b",
        rf"\b(?:i|we)(?: ?'ll| will| do)? {_ADVERBS}(?:want|need|wanna|demand|require|wish to)\b",
        rf"\b(?:i|we)(?: ?'m| am| ?'re| are| was) {_ADVERBS}"
        r"(?:looking (?:for|to)|hoping to|trying to (?:find|get|return|cancel|book|change)|(?:call|writ)ing (?:to|about))",
        rf"\b(?:can|could|would|will) (?:you|u) (?:please |also |just )*{_ACTIONS}\b",
        r"\b(?:can|could) (?:i|we) (?:please )?(?:get (?:an?|my)|return|exchange|cancel|change|book)\b",
        rf"\b(?:please|pls|kindly),? (?:go ahead and |also |just )?{_ACTIONS}\b",
        rf"{_OPENS}(?:help me|looking for|(?:cancel|refund|book|find|send|reset|change|update) (?:me|my|it|the|this|a)\b)",
        r"我们?(?:还|也|就|只|现在)?(?:想要|想|要求|要|需要|希望|打算|申请)[^想,。!]{2}",
        r"(?:帮我|帮忙|给我|替我)[^,。!]{2}",
        rf"{_OPENS_ZH}(?:请|麻烦)(?:你们?|您)?(?:尽快|马上|立即)?(?:退|换|取消|修改|改|补|安排|处理|推荐|发|查)",
        r"(?:赶紧|马上|立刻|尽快)(?:退|换|发货|处理)",
    ),
    # Closings, and asking for a detail of the answer just given, state no goal.
    "passing": (
        r"\b(?:all|everything|what|anything|info|information) (?:that )?(?:i|we)(?: will| ?'ll)? (?:need|want)",
        r"\b(?:want|like|need) to (?:thank|say|think)\b|\bif (?:i|we) need\b",
        r"\bhelp (?:me )?(?:out )?with (?:that|this|it)\W*$|\byou (?:please )?help(?: me)?\W*$",
        r"\b(?:need|like) (?:some |your |a little )?(?:help|assistance|information)\W*$",
        r"\b(?:me|need|like|get|want) (?:the|their|its|a|that) (?:\w+ )?(?:number|address|post ?code)\b",
        "我想想|我要说|我想说|我需要的|我想要的",
    ),
    "constraint": (
        rf"{_OPENS}(?:never|do not|don't|dont|do n't|stop) (?:ever )?{_HANDLING}(?:ing)?\b",
        rf"{_OPENS}(?:only|always) {_HANDLING}\b|{_OPENS}(?:contact|call|email|text|reach) me only\b",
        r"\byou (?:must|mustn't|may not|are not to)(?: not| never| only| always)? " + _HANDLING + r"\b",
        r"\b(?:must|has to|have to|needs to) (?:not |never )?be (?:delivered|signed|shipped|left|refunded|here|kept)\b",
        r"\bmust arrive\b|\bunder no circumstances\b|\bno (?:phone )?calls\b",
        r"\b(?:i'm|i am|is|are|we're) (?:\w+ly )?(?:allergic|vegan|vegetarian|diabetic|lactose intolerant|deaf)\b",
        r"\b(?:i|we|\w+ has) (?:have )?an? (?:\w+ ){1,2}allergy\b|\bi use a wheelchair\b",
        r"\b(?:i|we) (?:can't|cannot|can not) (?:spend|pay|go) (?:more than|over|above)\b|\bmy budget is\b",
        r"\b(?:i|we) can only (?:be reached|receive|accept|take|pay)\b|\bi(?: can't| cannot) eat\b",
        rf"(?:{_OPENS_ZH}|千万|一定|绝对|记得)(?:不要|别|不准|不许|不得|勿|禁止|不能){_CLAUSE}{{0,8}}{_HANDLING_ZH}",
        rf"(?:必须|务必|一定要){_CLAUSE}{{0,12}}(?:送|到货|签收|发|寄|联系|电话|通知|退|开)",
        rf"只(?:能|接受|可以){_CLAUSE}{{0,10}}(?:收货|收件|签收|联系|支付|付款|接电话|退款|送)",
        rf"过敏|忌口|我不能吃|预算{_CLAUSE}{{0,4}}(?:超过|以内|最多|上限|只有)",
    ),
    # What a search must satisfy binds that search only.
    "search": (
        r"\b(?:looking for|search|find (?:me|an?|one)|train|leave (?:after|on|from))\b",
        r"找(?:一|个|家)|推荐(?:一|个)",
    ),
    "preference": (
        rf"\b(?:i|we)(?: ?'d| would| do)? {_ADVERBS}(?:much )?(?:prefer|rather)\b",
        rf"\bi (?:do not |don't )?{_ADVERBS}(?:like|love|enjoy|hate|dislike) (?:\w+ing|[a-z]{{3,}})\b",
        r"\bmy (?:favou?rite|preferred|preference)\b|\bi(?:'m| am) (?:not )?a (?:big |huge )?fan of\b",
        r"\bi(?:'ve| have) gone off\b|\bi no longer (?:like|drink|eat)\b|\bi can't stand\b",
        r"\bi (?:always|usually) (?:pay|fly|order|choose|use|take|book)\b",
        rf"我{_CLAUSE}{{0,4}}(?:喜欢|偏好|偏爱|讨厌|习惯|倾向|爱[吃喝用])[^,。!]|{_OPENS_ZH}最好[^的了]|我宁[愿可]",
    ),
    # Praise for what the other person just said.
    "reaction": (
        r"\b(?:like|love|enjoy|hate) (?:that|this|how|your|you|the|those|these|what|them|seeing|hearing)\b",
    ),
    "question": QUESTION,
    "hypothetical": HYPOTHETICAL,
}

SMALL_TALK = any_of(
    "hi hello hey there thanks thank you so very much ok okay yes yeah no nope sure great good fine perfect bye"
    " goodbye morning afternoon evening night welcome you're are how i i'm am can may help assist today is that"
    " that's all it's it a have nice day too and for your the anything else with my pleasure problem lot cool"
    " 你好 您好 在吗 在的 谢谢 感谢 多谢 好的 好 嗯 哦 哈 啊 呀 的 了 亲 您 你 再见 拜拜 不客气 不用谢 没事 收到 请问"
    " 有什么 可以 能 帮 吗 还 没有 早上 晚上 非常 祝 生活 愉快"
)
