"""The phrases that tell what a sentence does, as RE2 patterns over lower-case text at ASCII width."""

from keepline_service.facts.passage import any_of

# The start of a clause, after any filler.
_OPENS = (
    r"(?:^[\s*-]*|[,;:] ?|\b(?:and|but|so|please) )(?:(?:ok|okay|yes"
    r"|also|just|and|but|please|pls|kindly),? )*"
)
_OPENS_ZH = r"(?:^|[,;: ])(?:请|麻烦|但是?|还有|另外|那|你们?|您|以后|也|就|还)*"
_ADVERBS = r"(?:(?:\w+ly|also|now|just|already|then|still|soon|all|both|(?:go|gone|went) ahead and) )*"
_WILL = r"(?: ?'ll| will| shall|(?:'m|'re| am| are| is) going to) "
# Any character that leaves the clause open.
_IN = r"[^,;]"

# What an agent can owe a customer. Looking something up or carrying on with the task is not among them.
_OWED = any_of(
    "refund reimburse compensate credit waive replace exchange repair send resend ship reship dispatch"
    " deliver issue call phone email text notify contact follow~up get~back reach~out update~you keep~you"
    " let~you~know make~sure ensure arrange escalate cover honou?r extend expedite hold pay collect pick~up"
    " be~in~touch chase match reverse visit keep~your"
)
_OWED_PASSIVE = any_of(
    "refunded reimbursed compensated credited waived replaced exchanged repaired sent resent shipped reversed"
    " dispatched delivered issued notified contacted processed returned escalated collected picked~up emailed"
    " resolved fixed restored"
)
_DONE = any_of(
    "cancell?ed refunded reimbursed credited waived replaced exchanged sent resent shipped dispatched issued"
    " updated changed modified booked rebooked reserved placed created opened filed submitted processed"
    " escalated forwarded transferred added removed applied upgraded downgraded reset scheduled rescheduled"
    " arranged approved confirmed completed closed deleted unlocked activated deactivated extended emailed"
    " initiated raised logged corrected reversed restored renewed charged moved switched paused blocked fixed"
    " resolved unsubscribed registered set~up put~(?:a|in|your) noted"
)
_REMEDY = any_of("refund replacement credit voucher money funds parcel package order label discount call")
_OWED_ZH = any_of(
    "退款 退还 退回 退给 返还 返回 到账 赔 补偿 补发 补寄 重发 重新发 换货 换新 更换 维修 发货 发出 寄出"
    " 发放 发送 送达 送到 派送 上门 回电 致电 联系您 您联系 通知 回复 答复 跟进 安排 处理 解决 减免 免除"
    " 退到 承担 赠送 加急 告知 反馈"
)
_DONE_ZH = any_of(
    "提交 取消 退款 退回 退还 到账 修改 更改 更新 改好 改为 改成 登记 备注 催 发放 发送 发出 发货 寄出 补发"
    " 安排 办理 处理 申请 创建 开具 开通 关闭 预订 预约 订好 升级 反馈 转交 上报 重置 解绑 绑定 通过 完成"
    " 发到 免 拦截 补偿 赔付 添加 删除 恢复 冻结 注销 记录 受理 调整 加急"
)
_WHEN_ZH = r"(?:[今明后][天日晚早]|(?:小时|分钟|天|日|周)[之以]?内|[本下]周|周[一二三四五六日]|最[迟晚])"

QUESTION = (r"\?[\s*]*$", r"[吗么呢][\s。!]*$", "请问|是否|要不要")
HYPOTHETICAL = (
    r"\b(?:if|unless|in case|in the event|provided that|as long as|assuming|should you|depending)\b",
    r"^\W*(?:should|had|were) (?:the|it|this|that|there|your)\b",
    r"\b(?:once|after|when) (?:you|i have|i get|confirmed)\b",
    r"如果|假如|要是|倘若|若|一旦|万一|的话|如(?:有|需|您|确|果|遇|未|经|属)",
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
    "无法|不能|不会|不予|不支持|不可|没法|没办法|没有|还没|尚未|并未|未能|暂未|不了",
    "不参[与加]|不适用|不享受|不符合|失败|拒绝",
)

AGENT = {
    "promise": (
        rf"\b(?:i|we|our \w+|team|agent|specialist|technician|manager|someone|courier|driver|they)"
        rf"{_WILL}{_ADVERBS}{_OWED}\b",
        rf"{_WILL}{_ADVERBS}(?:be in touch|get back to you|reach out"
        r"|(?:call|contact|email|text|notify) you)\b",
        rf"\b(?:i|we){_WILL}{_ADVERBS}(?:have|get|process|apply|add|give|put) (?:\S+ ){{1,4}}"
        rf"(?:{_OWED_PASSIVE}|{_REMEDY})\b",
        rf"\b(?:i|we)(?:'m|'re| am| are) {_ADVERBS}(?:sending|refunding"
        r"|issuing|waiving|shipping|crediting)\b",
        rf"{_WILL}{_ADVERBS}be {_ADVERBS}{_OWED_PASSIVE}\b",
        rf"\byou{_WILL}{_ADVERBS}(?:receive|get (?:(?:an?|your|the) |\W?\d)|hear|(?:see|have) \w+ {_REMEDY})",
        rf"\b{_REMEDY}s? (?:\S+ ){{0,4}}will (?:arrive|appear|reach|ship|go|show|be (?:back|in|with))\b",
        rf"(?:^\W*|\byou can )expect (?:\S+ ){{1,3}}{_REMEDY}\b",
        r"\b(?:i|we) (?:promise|guarantee)\b|you have my word",
        rf"(?:[会将]|马上|立即|立刻|尽快|稍后|这就|一定|第一时间){_IN}{{0,20}}{_OWED_ZH}",
        rf"{_WHEN_ZH}[^,;已]{{0,10}}{_OWED_ZH}(?:[^了过的]|$)",
        r"(?:我们?|这边)(?:向您|跟您)?(?:承诺|保证)|由?(?:我们|我司|本店|商家|平台)来?(?:承担|负责)",
        r"(?:我们?|这边)[^,;已]{0,4}(?:[给为]您(?:补偿|补发|赔)|(?:补偿|赔偿|赔付)您)",
    ),
    # The one kind of promise that is worded as a denial.
    "waiver": (r"\byou (?:won't|will not) be (?:charged|billed)\b", "不会再?向?您?(?:收取|扣费|扣款)"),
    # Any other undertaking is worth keeping only with a deadline.
    "undertaking": (rf"\b(?:i|we){_WILL}",),
    "deadline": (
        r"\bwithin (?:\S+ ){1,3}(?:hour|day|week)s?\b",
        r"\b(?:by|before) (?:tomorrow|tonight|the end of|end of|(?:mon|tues|wednes|thurs|fri|satur|sun)day)",
    ),
    "procedure": (
        r"\b(?:let you know|keep you posted)\W*$",
        rf"{_WILL}{_ADVERBS}(?:need|have to|require|look|search|try|book|be happy|be glad)\b",
    ),
    "done": (
        rf"\b(?:i|we)(?: ?'ve| have| went ahead and| just) {_ADVERBS}{_DONE}\b",
        rf"\b(?:i|we) {_ADVERBS}{_DONE} (?:\S+ ){{0,4}}(?:your?\b|\W?\d)",
        r"\bmade (?:\S+ ){1,2}(?:booking|reservation|change|payment)",
        r"(?:booking|reservation)s? ha\w+ been made",
        rf"(?:\bhas|\bhave|'s|'ve) {_ADVERBS}been {_ADVERBS}{_DONE}\b",
        rf"\b(?:was|were|is|are) (?:now |successfully |all )+{_DONE}\b",
        r"\b(?:was|were) (?:shipped|dispatched|refunded|issued|sent|credited|processed|approved)\b",
        r"\byour (?:\S+ ){1,3}(?:is|are) (?:cancell?ed|booked|updated"
        r"|approved|closed|reset|on (?:its|the) way)",
        r"\b(?:booking|reservation|payment|cancellation|refund|change|update|order|exchange|return)"
        r" (?:\S+ ){0,6}(?:(?:was|is) (?:successful|complete|confirmed)|(?:went|has gone) through)\b",
        r"\bi (?:was able|managed) to (?:book|reserve|cancel|change|update|refund)\b|\bi have you booked\b",
        rf"(?:已|刚刚){_IN}{{0,12}}{_DONE_ZH}|{_DONE_ZH}(?:成功|好了|完毕)",
        rf"[给为帮]您{_IN}{{0,8}}(?:{_DONE_ZH}|好|过)了",
    ),
    # A reason given in passing reports nothing done for the customer.
    "aside": (r"\b(?:since|because|as) (?:\S+ ){1,4}(?:was|were|has|have)\b",),
    "question": QUESTION,
    "hypothetical": HYPOTHETICAL,
    "courtesy": COURTESY,
    "unsure": UNSURE,
    "refusal": REFUSAL,
}

_HANDLING = any_of(
    "leave leaving call phone ring text email contact send ship deliver charge charging bill use share put"
    " give~(?:my|out"
    "|it) cancel change substitute replace include add sign renew knock bend book touch store sell mention"
    " recommend suggest close delete remove transfer split open save keep"
)
_HANDLING_ZH = any_of(
    "放 电话 来电 打给 联系 发 寄 送 扣 用 泄露 透露 取消 改 换 加 敲 按 推荐 告诉 打扰 续费 拆 关闭 删 扔 退"
)
_ACTIONS = any_of(
    "cancel refund return exchange replace change update send book reserve find check help switch upgrade add"
    " remove reset ship resend reschedule track fix give get make notify transfer modify process look move"
    " swap call delete close unlock extend waive arrange expedite escalate downgrade pause redirect assist"
    " sort issue apply correct renew rebook unsubscribe deliver"
)
_ACTIONS_ZH = any_of("退 换 取消 修改 改 补 安排 处理 推荐 发货 查 开 催 赔 预约 订 加急 注销 转 解决 修 办")

USER = {
    "request": (
        rf"\b(?:i|we)(?: ?'d| would) {_ADVERBS}(?:like|appreciate)\b",
        rf"\b(?:i|we)(?: ?'ll| will| do)? {_ADVERBS}(?:want|need|wanna|demand|require|wish to|expect an?)\b",
        rf"\b(?:i|we)(?: ?'m| am| ?'re| are| was) {_ADVERBS}(?:looking (?:for|to)|hoping (?:to|you)"
        rf"|trying to {_ACTIONS}|(?:call|writ)ing (?:to|about)|requesting|asking for)\b",
        rf"\b(?:(?:can|could|would|will) (?:you|u|someone)|you (?:could|can|need to)) {_ADVERBS}(?:please )?"
        rf"{_ACTIONS}\b",
        rf"\b(?:(?:can|could|may|how do) (?:i|we)|if (?:i|we) (?:can|could)|(?:possible|way) (?:for me )?to)"
        rf" {_ADVERBS}(?:please )?{_ACTIONS}\b",
        rf"\b(?:please|pls|kindly),? {_ADVERBS}{_ACTIONS}\b",
        rf"{_OPENS}(?:help me|looking for|(?:cancel|refund|send) (?:me|my|it|the|this|an?))\b",
        rf"^\W*(?:just |now )?{_ACTIONS} (?:me|my|it|the|this|these|them|that|an?|order)\b",
        r"\bwould you mind \w+ing\b",
        r"^\W*(?:need|want|would like) (?:to|an?|my)\b",
        r"我们?(?:还|也|就|只|现在|是)?(?:想要|想|要求|要|需要|希望|打算|申请)[^想,。!]{2}",
        rf"{_OPENS_ZH}(?:想|希望|要求|申请){_IN}{{0,8}}(?:{_ACTIONS_ZH}|咨询|问|了解|买)",
        r"(?:帮我|帮忙|给我|替我)[^,。!]{2}|(?:打我|回我|给我回)个?电话",
        rf"(?:请|麻烦|赶紧|赶快|马上|立刻|尽快|能不能|能否|可不可以|可否)[^,;问]{{0,8}}{_ACTIONS_ZH}",
        rf"(?:可以|能){_IN}{{0,6}}{_ACTIONS_ZH}{_IN}{{0,10}}[吗么不]\W*$"
        rf"|{_ACTIONS_ZH}{_IN}{{0,3}}(?:吧|一下)",
        rf"怎么(?:申请)?{_ACTIONS_ZH}|{_OPENS_ZH}把{_IN}{{1,16}}(?:{_ACTIONS_ZH}|关|删|寄|发)",
    ),
    # Closings, hearsay, and asking for a detail of the answer just given state no goal.
    "passing": (
        r"\b(?:all|everything|what|anything|info|information) (?:that )?(?:i"
        r"|we)(?: will| ?'ll)? (?:need|want)",
        r"\b(?:want|like|need) to (?:thank|say|think)\b|\b(?:if|when|whenever|time) (?:i|we) need\b",
        r"\bwe (?:\w+ly )?need to\b|\bwant (?:them|him|her|people|everyone) to\b|\bsee if i can\b",
        r"\b(?:help|assist) (?:me )?(?:out )?with (?:that|this|it)\W*$|\byou (?:please )?help(?: me)?\W*$",
        r"\b(?:need|like) (?:some |your |a little )?(?:help|assistance|information)\W*$",
        r"\b(?:me|need|like|get|want) (?:the|their|its|a|that) (?:\w+ )?(?:number|address|post ?code)\b",
        r"^\W*(?:check (?:it|this|them|that) out|give it a|look at|get it\b)"
        r"|\bgreat way to\b|\ba way to\b.*[^?]$",
        rf"我想想|我要说|我想说|我需要的|我想要的|(?:说|答应|承诺)过?[会要]?给我|没人?{_IN}{{0,2}}[给帮]我",
    ),
    "constraint": (
        rf"{_OPENS}(?:never|do not|don't|dont|do n't|stop) (?:ever )?{_HANDLING}(?:ing)?\b",
        rf"{_OPENS}(?:only|always) {_HANDLING}\b|{_OPENS}(?:contact|call|email|text|reach) me only\b",
        r"\b(?:you must|mustn't|(?:must|should|may) (?:not|never)"
        rf"|shouldn't)(?: only| always)? {_HANDLING}\b",
        rf"(?:make|be) sure (?:\S+ ){{0,4}}(?:\w+n't|not|never|nobody|no one) (?:to )?{_HANDLING}",
        r"\b(?:must|has to|have to|needs to|cannot|can't) (?:not |never )?be"
        r" (?:delivered|signed|shipped|left|refunded|here|kept)\b",
        r"\b(?:i'm|i am) (?:not available|unavailable|not (?:at )?home) (?:on|before|after|until|between)\b",
        r"\b(?:must|has to) (?:arrive|get here)\b|\bunder no circumstances\b",
        rf"(?:{_OPENS}no|\bi (?:don't|do not|never) want(?: any| to (?:get|receive))?) (?:\w+ ){{0,2}}"
        r"(?:calls|deliveries|emails|texts|messages|substitut\w+|called|contacted|charged)\b",
        r"\b(?:i'm|i am|is|are|we're) (?:\w+ly )?(?:allergic|lactose intolerant|diabetic|deaf)\b",
        r"\b(?:i'm|i am|we're|we are) (?:a )?(?:vegan|vegetarian)\b",
        r"\b(?:have|has) an? (?:\w+ ){1,2}allergy\b|\bi use a wheelchair\b",
        r"\b(?:i|we) (?:can't|cannot|can not) (?:eat|(?:spend|pay|go) (?:more than|over|above))\b",
        r"\bmy (?:max\w* )?budget is\b|\b(?:i|we) can only (?:be reached|receive|accept|take|pay)\b",
        r"(?:(?:^|[^要])不要|不准|不许|不得|勿|禁止|(?:千万|绝对"
        rf"|一定)不能)(?:[^,;了紧]{_IN}{{0,7}})?{_HANDLING_ZH}",
        rf"(?:^|[^特分区识级个性告类差辨])别(?:[^,;的人处]{_IN}{{0,7}})?{_HANDLING_ZH}",
        rf"(?:必须|务必|一定要|一定得){_IN}{{0,12}}(?:送|到货|签收|发|寄|联系|电话|通知|开|写|本人|包装|用)",
        rf"只(?:能|接受|可以){_IN}{{0,10}}(?:收货|收件|签收|联系|支付|付款|接电话|退款|送)",
        r"过敏|忌口|(?:^|[^能])不能[吃喝]|[接收]不了(?:电话|货|快递)|不接受"
        rf"|预算{_IN}{{0,4}}(?:超过|以内|最多|上限|只有)",
    ),
    # What a search must satisfy binds that search only.
    "search": (
        r"\b(?:looking for|search|find (?:me|an?|one)|depart\w*|leave (?:after|on|from|by|at \d))\b",
        r"\barrive (?:\w+ ){0,4}(?:by|before|at) \d\d?:\d\d",
        r"找(?:一|个|家)|推荐(?:一|个)",
    ),
    "preference": (
        rf"\b(?:i|we)(?: ?'d| would| do)? {_ADVERBS}(?:much )?(?:prefer|rather)\b",
        rf"\bi (?:do not |don't )?{_ADVERBS}(?:like|love|enjoy|hate|dislike) [a-z]{{3,}}\b",
        r"\bmy (?:favou?rite|preferred|preference) (?:\w+ ){0,2}(?:is|are)\b",
        r"\bi(?:'m| am) (?:not )?(?:a (?:big |huge )?fan of|keen on|fond of)\b",
        r"\bi(?:'ve| have) gone off\b|\bi no longer (?:like|drink|eat)\b|\bi can't stand\b",
        r"\bi (?:always|usually|normally|tend to) (?:pay|fly|order|choose|use|book|pick|buy|go for)\b",
        r"\b(?:works?|is|are) (?:best|better|easier|easiest) for me\b|\bsuits? me (?:best|better)\b",
        rf"我{_IN}{{0,4}}(?:喜欢|偏好|偏爱|讨厌|习惯|倾向|爱[吃喝用]|更愿意|宁[愿可])[^,。!]",
        rf"{_OPENS_ZH}(?:最好[^的了]|优先|尽量|(?:比较|更|不太?)喜欢)"
        rf"|还是{_IN}{{1,10}}(?:比较|更)(?:好|方便)",
        r"(?:平时|一般|通常|一直)都?是?只?[喝吃用穿选坐]",
    ),
    # Praise for what the other person just said.
    "reaction": (
        r"\b(?:like|love|enjoy|hate) (?:that|this|how|your|you|the|those|these|what|them|seeing|hearing)\b",
        r"\b(?:things?|what|something|people|ones?) (?:that )?i (?:like|love|enjoy)\b",
    ),
    "question": QUESTION,
}

SMALL_TALK = any_of(
    "hi hello hey there thanks thank you so very much ok okay yes yeah no nope sure great good fine perfect"
    " bye goodbye morning afternoon evening night welcome you're are how i i'm am can may help assist today"
    " is that that's all it's it a have nice day too and for your the anything else with my pleasure problem"
    " lot cool 你好 您好 在吗 在的 谢谢 感谢 多谢 好的 好 嗯 哦 哈 啊 呀 的 了 亲 您 你 再见 拜拜 不客气"
    " 不用谢 没事 收到 请问 有什么 可以 能 帮 吗 还 没有 早上 晚上 非常 祝 生活 愉快"
)
