"""The grammar that tells what a sentence does, as RE2 patterns over lower-case text at ASCII width.

The verbs of a trade cannot be listed, so most frames take any verb but the few that look something up or chat.
"""

from keepline_service.facts.passage import any_of, other_than

# The start of a clause, after any filler.
_FILLER = r"(?:(?:ok|okay|yes|hi|also|just|now|go ahead|and|but|so|then|please|pls|plz|kindly),? )*"
_OPENS = rf"(?:^[\s*-]*|[,;:—] ?| - |\b(?:and|but|so|please|pls) ){_FILLER}"
_OPENS_ZH = r"(?:^|[,;: ])(?:请|麻烦|但是?|还有|另外|那|你们?|您|以后|也|就|还|先|再|快点?|求求?[你您了]|直接|顺便)*"
_ADVERB_WORDS = (
    "also now just already then still soon all both really actually definitely certainly surely totally absolutely"
    " personally gladly happily quickly promptly immediately successfully automatically manually fully finally much"
    " simply urgently strongly greatly severely"
)
_ADVERBS = rf"(?:(?:{any_of(_ADVERB_WORDS)}|(?:go|gone|went) ahead and) )*"
_WILL = (
    r"(?: ?'ll| will| shall| (?:aim|intend|expect)s? to"
    r"|(?:'m|'re|'s| am| are| is) (?:gonna|(?:going|about|due|set|scheduled|committed) to)) "
)
_BE = r"(?: ?'m| ?'re| am| are)"
_OBJECT = any_of("the a an this that these those it them me my us our you your all both some everything another")
# Any character that leaves the clause open.
_IN = r"[^,;]"

_DAY = r"(?:(?:mon|tues|wednes|thurs|fri|satur|sun)day|tomorrow|tonight|today)"
_WHEN = (
    rf"\b(?:{_DAY}|shortly|overnight|asap|(?:right|straight) away|this (?:morning|afternoon|evening|week)"
    r"|(?:within|in) (?:\S+ ){1,4}(?:minute|hour|day|week)s?|within the hour|next (?:\w+ )?(?:week|month|bill|cycle)"
    r"|(?:by|before|until|on) (?:the \d+\w\w|\d+ ?[ap]m|\d+ [a-z]{3,9}|noon|midnight|(?:the )?end of|close of))\b"
)
_WHEN_ZH = (
    r"(?:[今明后当次][天日晚早]|(?:小时|分钟|天|日|周|月)[之以]?[内后前]|[本下次]个?(?:周|月|账期|版本)|月底|下班前"
    r"|工作日|(?:周|星期)[一二三四五六日末]|最[迟晚]|[上下]午|\d[点号]前|马上|立[即刻]|尽快|稍后|随后|这就|回头"
    r"|[一待等]会儿?|晚点|第一时间|届时)"
)
# What is owed or done in any trade. It tells support from chat where the grammar is the same.
_BUSINESS = r"\b" + any_of(
    "refund replac credit voucher parcel package order account booking booked reserv ticket claim policy bill invoic"
    " payment fee\\b fees charge card deliver ship subscription cancel upgrad escalat engineer technician courier"
    " label statement contract tariff funds deposit transfer password warehouse depot repair receipt licen"
    " manager supervisor department driver email sms"
)
_CHAT = (
    r"\b(?:lov(?:e|ed|ing)|fun|amazing|awesome|excit\w+|inspir\w+|wow|haha|cool|dreams?|friends?|family|kids|life"
    r"|lives|yourself|together|enjoy\w*|proud)\b"
)
# Chinese verbs of service are compounds of a few characters.
_SERVE_ZH = (
    r"(?:[退赔补返寄送修换派催办改调删免]|发[货出放送给到您你]|[重转下群]发|到[账货场达您]|上[门线报]|回[电复访款]"
    r"|开[通具票好]|联系|通知|答复|跟进|处理|解[决冻除绑锁]|安排|生效|恢复|取消|关[闭掉]|提交|登记|备注|升级|更新"
    r"|反馈|拦截|冻结|注销|重置|加急|申请|预[约订留]|转[交给接]|出[库单票结]|致电|添加|绑定|激活|变更|挂失|通过|审核)"
)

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

# Verbs that leave nothing owed or done, in the present and in the past.
_IDLE = (
    "be need require check double look see search try review verify find read start begin proceed continue help"
    " assist wait explain walk guide go do think love like enjoy miss remember know want hope talk use calculate"
    " retrieve gather list show say admit bet suggest recommend understand cost depend vary feel"
    " allow save compare believe mean first not never always only the a an your our this that"
)
_VERB = rf"{other_than(f'{_IDLE} {_ADVERB_WORDS}')}\b"
_IDLE_PAST = (
    "looked checked reviewed noticed searched verified located identified retrieved examined tried wanted needed"
    " asked mentioned received missed used started decided realized realised learned loved liked enjoyed hoped"
    " encountered experienced happened seemed based interested pleased delighted supposed expected required"
    " excited worried concerned confused surprised disappointed frustrated tired allowed limited priced listed"
    " included delayed damaged declined denied rejected failed expired purchased provided selected calculated"
    " scared thrilled involved appreciated misunderstood worked lived talked watched played visited need proceed"
)
_IRREGULAR = "sent resent set reset put made paid repaid split cut sold held built rebuilt"
_REGULAR = "(?:re-|un-)?" + other_than(_IDLE_PAST, ending="ed")
_PARTICIPLE = rf"(?:{_REGULAR}|{any_of(_IRREGULAR + ' given taken written frozen unfrozen withdrawn spoken done')})\b"
_PAST = rf"(?:{_REGULAR}|{any_of(_IRREGULAR + ' gave took wrote froze withdrew rang spoke left')})\b"
_DOING = other_than(
    "looking checking seeing searching trying reviewing verifying finding reading waiting going doing thinking"
    " hoping having using showing feeling experiencing missing assuming asking pulling working planning learning",
    ending="ing",
)
_NOUN = other_than("is are was be am get got seems looks you your i it so much keep as once when")
_FOR_YOU_ZH = "[给为帮替][您你]"

AGENT = {
    # `statements` says which frames count only beside which other cues.
    "intention": (
        rf"\b(?:i|we|they|someone|our \w+|team){_WILL}{_ADVERBS}(?:{_VERB}|be {_DOING}\b|see to\b|look after\b)",
        rf"\b(?:i|we){_WILL}[^,]* and {_VERB} you\b",
        rf"\b(?:i|we){_BE} {_ADVERBS}{_DOING} (?:{_OBJECT}\b|\W?\d)",
    ),
    "past": (
        rf"\b(?:i|we)(?: ?'ve| have) {_ADVERBS}(?:(?:got|had) (?:\S+ ){{1,3}})?{_PARTICIPLE}",
        rf"(?:^\W*|\b(?:i|we|and|our \w+) ){_ADVERBS}{_PAST} (?:(?:to|up|over|out) )?(?:{_OBJECT}\b|\W?\d)",
        rf"\b(?:the|our|your) (?:\w+ ){{1,3}}(?:has|have) {_ADVERBS}{_PARTICIPLE}",
    ),
    "matter": (r"\b(?:you|your|the|this|that)\b|\d",),
    "future": (
        rf"(?:[^u]|[^o]u){_WILL}{_ADVERBS}(?:{_VERB}|be (?:with|back|ready|there|on|in|out)\b|go\b|show\b)",
        r"\bshould (?:be (?:with|back|ready)|arrive|reach|land|appear|clear|show)\b",
        rf"\b(?:is|are) (?:being {_PARTICIPLE}|coming|heading|going out)",
    ),
    "happened": (
        rf"\b(?:was|were) {_ADVERBS}{_PARTICIPLE}",
        rf"^\W*(?:the|your) (?:\w+ ){{1,4}}(?:{_PAST} (?:{_OBJECT}|\w+ (?:yesterday|earlier|today))\b"
        rf"|(?:is|are) {_PARTICIPLE}(?:[,.!]| now|$))",
    ),
    "earlier": (r"\b(?:ago|earlier|just now|yesterday|today|this (?:morning|afternoon))\b",),
    "scheduled": (
        rf"\b(?:i|we){_WILL}|\b(?:goes|ships|your \w+ arrives|starts|lands|takes effect"
        r"|(?:is|are) (?:scheduled|due))\b",
        rf"\bshould be {_PARTICIPLE}|(?:^|[^不机体社开员])会[^员议]",
    ),
    "promise": (
        rf"{_WILL}{_ADVERBS}(?:be {_ADVERBS}(?:{_PARTICIPLE}|in touch)|have (?:\S+ ){{1,4}}{_PARTICIPLE})",
        rf"\byou(?:{_WILL}| should ){_ADVERBS}(?:receive|hear|(?:get|see|have) (?:{_OBJECT}\b|\W?\d))",
        rf"[a-z]{{3}}{_WILL}{_ADVERBS}{_VERB} (?:\w+ )?your?\b|\bconsider it done\b",
        rf"\byour (?:[^ ,]+ ){{1,4}}will {_ADVERBS}(?:arrive|appear|reach|be (?:back|ready|with))\b",
        r"(?:^\W*|\byou can )expect (?:an?|the|your|it|to)\b|\bleave (?:it|that|this) with (?:me|us)\b",
        r"\b(?:i|we) (?:promise|guarantee|undertake|commit to)\b|you have my word",
        rf"(?:^|[^不机体社开员您你已])(?:会[^员议]|将[^近就])[^,;了]{{0,20}}(?:{_SERVE_ZH}|您)|将[于在会]"
        r"|[您你][会将]+收到",
        r"(?:我们?|我[司行]|这边|专[员人]|同事|师傅|他们)[^,;不已]{0,4}(?:会[^员议]|一定)",
        rf"(?:^|[,;])[^,;已]*(?:{_WHEN_ZH}|一定|预计)[^,;已]{{0,12}}(?:{_SERVE_ZH}|[给为帮跟和与诉知]您)(?:[^了过的]"
        r"|$)",
        rf"{_FOR_YOU_ZH}(?:盯|跟进|留意)[^了]*$|就(?:告诉|通知|联系|[给为帮])您[^了]*$",
        r"(?:^|,|我们?|这边)(?:向您|跟您)?(?:承诺|保证[^金])|(?:我们?|我司|本店|商家|平台)[来全额部]*(?:承担|负责)",
        rf"(?:我们?|这边)[^,;已刚]{{0,6}}(?:{_FOR_YOU_ZH}{_IN}{{0,2}}{_SERVE_ZH}|赔|补偿您)[^了过]*$",
    ),
    # The one kind of promise that is worded as a denial.
    "waiver": (
        r"\b(?:won't|will not|will never) (?:be )?(?:charge|bill|pay|have to pay|lose)",
        r"\b(?:won't|will not) (?:\S+ ){1,4}again\b|\bthere(?: will|'ll) be no (?:\w+ )?(?:charge|fee)",
        r"\b(?:i|we)(?: will|'ll) never (?:\S+ ){1,6}your?\b",
        r"\b(?:i|we) (?:promise|guarantee)\b",
        r"不会?再?向?您?(?:收[取您]|扣[费款您])|不会(?:再|让您)",
    ),
    "deadline": (_WHEN, _WHEN_ZH),
    "procedure": (
        r"\b(?:let you know|keep you posted)\W*$",
        rf"{_WILL}{_ADVERBS}(?:need|have to|require|look (?:up|at|for|it)|search|try|be happy|be glad|pull|leave you"
        r"|leave it)\b",
        r"\b(?:take|have|taken|took) an? (?:\w+ )?(?:look|moment|second)\b|\bgive (?:\w+ ){1,2}a (?:try|go|shot)\b",
        r"\b(?:that's|that is|duly) noted\b",
        r"\bin mind\b|\bdo (?:my|our) best\b|\bget (?:right on|started)\b|\bpulled up\b|\bhope\b|\badvice\b",
        r"\b(?:keep|keeps) (?:on |it up|\w+ing\b)",
        rf"(?:{_FOR_YOU_ZH}|我们?)(?:先|来|再|这就|马上)?(?:查|看|核实|核对|确认一下|找|推荐|介绍)|建议|^请",
    ),
    "done": (
        rf"\b(?:i|we)(?: ?'ve| have) {_ADVERBS}{_PARTICIPLE} (?:it|them)\b",
        rf"(?:\bhas|\bhave|'s|'ve) {_ADVERBS}been {_ADVERBS}{_PARTICIPLE}",
        r"(?:\bis|\bare|'s|'re) (?:(?:now|successfully|all) )+(?:\w+ed|set|active|live|complete|back|off|on)\b",
        r"(?:\bis|\bare|'s|'re) (?:\w+ed|active|live|back \w+|working) (?:now|again)\b",
        rf"(?:^\W*|, )(?:that|it)(?:'s| is) {_PARTICIPLE}(?: for you|[,.!]|$)",
        r"\byou(?:'re| are) (?:booked|confirmed|registered|enrolled|(?:signed|set) up|checked in)\b",
        r"\byour (?:\S+ ){1,3}(?:is|are) (?:cancell?ed|booked|updated|approved|closed|reset|on (?:its|the) way)",
        r"\b(?:(?:was|is) (?:successful|complete|confirmed)|(?:went|has gone) (?:through|out))\b",
        rf"\b(?:i|we)(?:'ve)? (?:was able|were able|managed) to {_VERB}|\bi have you booked\b",
        r"^\W*(?:that's |it's |all )*(?:done|sorted|fixed|all set)(?:[,:;]| [-—–])",
        # A note with no finite verb: "Label emailed."
        rf"^\W*(?:{_NOUN} ){{1,3}}{_PARTICIPLE}(?:[,.!]|$)",
        # 已 before a verb of knowing or a state reports nothing done.
        r"(?:^|[^而早自])已经?[^经了看知明过超是有没无在很不满售收达等到,。!]",
        rf"(?:已|刚){_IN}{{0,12}}(?:{_SERVE_ZH}|{_FOR_YOU_ZH})|[^没不未,](?:成功|完毕|完成)(?:[了啦,。!]|$)",
        rf"(?:{_SERVE_ZH}[^,;不没就]{{0,4}}|[\p{{Han}}]{{2}}[^就太最很不收记听拿,)]好|搞定)[了啦]",
        rf"{_FOR_YOU_ZH}[^,;添带造打]{{1,10}}[了啦]",
    ),
    # A reason given in passing reports nothing done for the customer, and nor does what the customer did.
    "aside": (
        r"\b(?:since|because|as|that|which|when) (?:\S+ ){1,4}(?:was|were|has|have)\b",
        r"\byou(?:'ve| have| were)(?: been)? (?:kept|put through|treated|made|left)\b",
        r"\bsorry (?:to hear|that|the|your?|it)\b|^\W*i (?:can )?(?:see|understand)\b"
        r"|已经?(?:下[架班]|停[产售]|结束|失效|截止)",
    ),
    # A speaker's own life and feelings, or a timetable.
    "chat": (
        rf"\bmy {other_than('colleague colleagues manager supervisor team end side word apologies')}\b",
        _CHAT,
        r"\b(?:lately|recently|always|ever|someday|sometime|last (?:week|month|year|weekend))\b",
        r"\b(?:leaves?|departs?|arrives?) (?:\S+ ){0,4}(?:at|by) \d\d?:\d\d",
    ),
    "business": (_BUSINESS,),
    "question": QUESTION,
    "hypothetical": (*HYPOTHETICAL, r"^\W*once\b"),
    "courtesy": COURTESY,
    "unsure": UNSURE,
    "refusal": REFUSAL,
}

# Verbs of the mind and of good wishes, which ask nothing of the listener.
_MUSING = (
    "be have know think worry mind forget hesitate bother understand see get like love hate enjoy want need care"
    " thank hope wish guess believe remember imagine mean feel say go do try keep look let give quit stop miss"
    " appreciate bet trust excuse forgive pardon"
)
# Words other than a command that can stand before an object.
_CLOSED_CLASS = (
    "i you u we they he she it this that these those the a an my your our their his her its there here all both some"
    " what which who how why when where while if whether because since though although unless until once and but or"
    " so as than at in on of for from to with without by about after before during over under into through like"
    " is are was were am has had did can could will would shall should may might must not no yes yeah yep ok okay"
    " oh hi hey hello wow well sorry sure glad good great nice cool such quite maybe even now then just also only"
    " today yesterday tomorrow please pls dont im ive got saw took went bought sent paid made found told said gave"
    " came forgot wrote spoke heard thought felt kept broke left lost met won ran had been never always"
    " either half twice worth anyway otherwise perfect fine alright whatever still back lucky awesome catch"
)
_ACTION = rf"{other_than(f'{_MUSING} {_CLOSED_CLASS}')}\b"
_ASKED = rf"(?:{_ACTION}|(?:get|give|look|have|let|keep|stop)\b)"
# Verbs that open a command whatever follows them.
_PLAIN_COMMAND = any_of(
    "add remove cancel send resend switch upgrade downgrade enable disable activate deactivate reschedule replace"
    " delete renew extend waive escalate redirect unsubscribe"
)
_PLURAL = other_than("thanks worries problems news updates regrets", ending="s")
_LIMIT = any_of("here under below above before after by between within less no")
_DO_ZH = rf"(?:{_SERVE_ZH}|[查开订转关停加降挪]|推荐)"

USER = {
    "request": (
        rf"\b(?:i|we)(?: ?'d| would) {_ADVERBS}(?:like|appreciate|be grateful)\b",
        rf"\b(?:i|we)(?: ?'ll| will| do)? {_ADVERBS}(?:want|need|wanna|demand|require|request|insist"
        r"|ask (?:that|for|you)|wish to"
        r"|expect (?:an?|you|this|it|the|my))\b",
        rf"(?:^\W*|\b(?:i|we)(?:{_BE}| was) ){_ADVERBS}(?:looking (?:for|to)|hoping (?:to|you|for)"
        r"|(?:call|writ)ing (?:to|about)|requesting|asking (?:for|you|that)|after an?)\b",
        r"\b(?:(?:can|could|would|will) (?:you|u|someone|somebody)"
        r"|(?:you|someone|somebody) (?:could|needs? to|ha(?:ve|s) to|had better)"
        rf"|if (?:you|u) can) {_FILLER}{_ADVERBS}{_ASKED}",
        rf"\b(?:(?:can|could|may|how do) (?:i|we)|if (?:i|we) (?:can|could)|(?:possible|way) (?:for me )?to)"
        rf" {_FILLER}{_ADVERBS}{_ASKED}",
        rf"\b(?:please|pls|plz|kindly) {_ADVERBS}{_ASKED}|(?:^\W*|\byou )mind \w+ing\b",
        rf"{_OPENS}(?:help me|looking for|(?:call|text|ring) \+?\d+|(?:give|get) (?:me|us|this|my|someone))\b",
        rf"^\W*(?:need|want|wanna|would like) \w|\bi(?: have to|'ve got to| gotta) {_ACTION} (?:my|our)\b",
        rf"\btrying to (?:{_PLAIN_COMMAND}|get (?:my|our))\b",
        r"\b(?:can|could) (?:you|u) (?:please )?(?:tell me|explain) (?:why|when"
        r"|where)\b",
        r"\b(?:any|a) (?:way|chance) of\b|^\W*any (?:update|news) on\b|\blet me (?:speak|talk|have)\b",
        rf"^\W*(?:can|could) (?:it|this|that|(?:the|my|our) \w+) be {_PARTICIPLE}",
        rf"{_BUSINESS}[^,]{{0,30}},? (?:please|pls|plz|asap)\W*$|^\W*{_FILLER}{_PLAIN_COMMAND} [a-z]",
        r"我们?(?:还|也|就|只|现在|是)?(?:想要|想|要求|要|需要|希望|打算|申请|准备)[^想,。!]{2}",
        rf"{_OPENS_ZH}(?:想|希望|要求|申请|需要|我得){_IN}{{0,8}}(?:{_DO_ZH}|咨询|问|了解|买|给)",
        r"(?:帮我|帮忙|给我|替我)[^,。!]{2}|(?:打我|回我|给我回)个?电话",
        rf"{_OPENS_ZH}(?:[烦恳敬]?请[^问,]|麻烦[^了,您你]|劳驾|赶[紧快]|马上|立[刻即]|尽快|[叫让]你们|把|快[点把给])",
        rf"(?:请|麻烦|能不能|能否|可不可以|可否)[^,;问]{{0,12}}{_DO_ZH}",
        rf"(?:可以|能){_IN}{{0,8}}{_DO_ZH}{_IN}{{0,10}}[吗么不]\W*$"
        rf"|{_DO_ZH}{_IN}{{0,3}}(?:吧|一?下(?:[,。!]|$)|一下|行不行|好不好|好吗|行吗)",
        r"(?:^|,)(?:能不能|能否|可不可以)|你们(?:得|应该|要给)|^[^我]*[^等]一下[^子就]",
        rf"(?:怎么|如何|怎样)(?:才能|申请)?(?:{_DO_ZH}|[提领取用绑])|[改换调][成到为][^了]*$",
        # A bare verb and its object.
        rf"^\s*(?:{_SERVE_ZH}|[查转]|[开发订找]个)[^,了的过没不吗呢是多?]{{1,8}}(?:[。!:]|$)",
    ),
    # Any word before an object is a command, unless it is inflected.
    "command": (rf"(?:^\W*|[,;] ?|—| - ){_FILLER}{_ACTION} (?:(?:up|off|out|back) )?(?:{_OBJECT}|order)\b",),
    "inflected": (rf"^\W*{_FILLER}\w+(?:[^e]ed|ing|[^s]s|[^p]ly)\b",),
    # The words of a constraint in a story, a figure of speech or the speaker's own plan.
    "narrative": (
        r"\b(?:never|always) (?:\w+(?:[^e]ed|ing|[^s]s)|heard|seen|felt|thought|knew)\b|\bonly imagine\b",
        r"\bstop (?:apologi[sz]ing|saying|telling me|wasting)\b",
        r"\bif (?:\w+ ){1,3}(?:can't|cannot|can only)\b|\bthat needs? to be\b|\bi (?:heard|was told)\b",
        r"\b(?:i|it|that) must (?:say|admit|add|visit|feel|take)\b",
        "(?:必须|一定[要得]|只能)得?(?:去|这样|说|等)",
    ),
    "chat": (_CHAT,),
    "business": (_BUSINESS,),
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
        rf"我想想|我要说|我想说|我需要的|我想要的|(?:说|答应|承诺)[过好]?[会要]?[给帮]我|没人?{_IN}{{0,2}}[给帮]我",
    ),
    "constraint": (
        rf"{_OPENS}(?:never|do not|don't|dont|do n't) (?:ever |you dare )?(?:{_ACTION}|(?:give|let) (?:my|any|it|out))",
        rf"{_OPENS}(?:stop|quit|avoid|no more) \w+ing\b|\bunder no circumstances\b|\bon no account\b",
        rf"{_OPENS}(?:only|always) (?:{_ACTION} (?:{_OBJECT}|to|by|on|in|with|after)\b|(?:\w+ ){{1,3}}(?:can|may) )",
        rf"\b(?:must|mustn't|(?:are|is|'re) not (?:allowed )?to|(?:should|may) (?:not|never))"
        rf" (?:not |never |only |always )?(?:{_ACTION}|be {_PARTICIPLE}|be (?:kept|left|{_LIMIT})\b"
        r"|have (?:an? [^l]|\w+-\w))",
        rf"\b(?:has to|have to|needs to|need to|cannot|can't) (?:not |never )?be (?:{_PARTICIPLE}|kept|left"
        rf"|{_LIMIT})\b",
        r"\b(?:has|needs) to (?:arrive|get here|stay|go|come)\b|\bat the (?:very )?latest\b|\bno later than\b",
        r"(?:make|be) sure (?:\S+ ){0,4}(?:\w+n't|not|never|nobody|no one)\b|\bnot an option\b",
        rf"{_OPENS}(?:make sure|ensure) (?:\S+ ){{0,4}}(?:it's|is|are) (?:kept|{_PARTICIPLE})",
        r"\b(?:i'm|i am|we're|we are) (?:not available|unavailable|not (?:at )?home|only (?:\w+ )?(?:free|home|in"
        r"|available))\b|\b(?:i|we) (?:can only|(?:will )?only (?:accept|want|take|use))\b"
        r"|\b(?:me|us|email|text|phone|weekdays|mornings|cash) only\b",
        rf"^\W*(?:please |absolutely )?no (?:[\w-]+ ){{0,2}}{_PLURAL}"
        r"(?:[,.!]|$| (?:please|after|before|on|at)\b)",
        r"\b(?:i|we) (?:don't|dont|do not|never) (?:want (?:any\w*|an?|my|you|to (?:get|receive|be))|consent"
        r"|authori[sz]e)\b",
        r"\b(?:i'm|i am|is|are|we're) (?:\w+ly )?(?:allergic|\w+ intolerant|diabetic|deaf|blind|co?eliac)\b",
        r"\b(?:i'm|i am|we're|we are) (?:a )?(?:vegan|vegetarian)\b",
        r"\b(?:have|has) an? (?:\w+ ){1,2}allergy\b|\bi use a wheelchair\b",
        r"\b(?:i|we) (?:can't|cannot|can not|won't) (?:eat|accept|(?:spend|pay|go) (?:more than|over|above))\b",
        r"\b(?:i|we) (?:can't|cannot|won't) (?:take|do|make|pay|answer|receive|travel|be) (?:\S+ ){0,3}"
        r"(?:during|before|after|between|more than|on \w+days?)\b",
        r"\b(?:nobody|no one) (?:\w+ ){0,3}(?:may|should|is (?:to|allowed))\b|\bat all times\b",
        r"\b(?:my|our) (?:max\w* )?budget is\b",
        r"(?:^|[^要])不要[^紧了,。!]|不[准许][^时确,。!]|(?:^|[^怪舍记见由恨巴懂晓])不得[^不了已]|勿|禁止|严禁|甭",
        r"(?:^|[^特分区识级个性告类差辨])别[^,;的人处墅扭客急担提说]|别提[前交]|我只要"
        r"|(?:千万|绝对?|一定|一律|任何人|谁|你们)[都也]?不[能可]|(?:^|,)少[给跟来]",
        r"不可以[^吗么?]*$|不方便(?:收|接|取|签)",
        r"必须|务必|一定[要得]|只(?:能|接受|可以|收|认|允许)|我只有[^,]{0,8}(?:在|有空|方便|能)"
        r"|最[晚迟][^,]{0,8}[得要前]",
        r"过敏|忌口|(?:^|[^能])不能(?:[吃喝放]|超过|[低高晚早]于)|我不[吃喝]|[接收]不了(?:电话|货|快递)|不接受"
        rf"|预算{_IN}{{0,4}}(?:超过|以内|最多|上限|只有)",
    ),
    # What a search must satisfy binds that search only.
    "search": (
        r"\b(?:looking for|search|find (?:me|an?|one)|depart\w*|leave (?:after|on|from|by|at \d))\b",
        r"\barrive (?:\w+ ){0,4}(?:by|before|at) \d\d?:\d\d",
        r"找(?:一|个|家)|推荐(?:一|个)",
    ),
    "preference": (
        rf"(?:^\W*|\b(?:i|we)(?: ?'d| would| do)? ){_ADVERBS}(?:much )?(?:prefer|rather|sooner)\b",
        rf"\bi (?:do not |don't )?{_ADVERBS}(?:like|love|enjoy|hate|dislike) [a-z]{{3,}}\b",
        r"\bmy (?:favou?rite|preferred|preference|first choice) (?:\w+ ){0,2}(?:is|are|would)\b",
        r"\b(?:is|are) my (?:favou?rite|preference|first choice)\b",
        r"(?:^\W*|\bi(?:'m| am) )(?:not )?(?:a (?:big |huge )?fan of|keen on|fond of)\b",
        r"\bi(?:'ve| have) gone off\b|\bi no longer (?:like|drink|eat)\b|\bi can't stand\b",
        rf"\b(?:i|we) (?:always|usually|normally|generally|mostly|tend to) (?:{_ACTION}|go (?:for|with)\b)",
        r"\b(?:works?|is|are) (?:best|better|easier|easiest|more convenient) for (?:me|us)\b|\bsuits? (?:me|us)\b",
        r"\bwe like to\b|\b(?:happier|more comfortable|better off) (?:with|\w+ing)\b",
        r"\b(?:ideally|preferably|my thing)\b|\b(?:is|are|would be) (?:preferred|preferable|ideal)\b",
        r"^\W*an? (?:[\w-]+ ){1,4}would be (?:nice|good|great|better|best|lovely)\b",
        rf"我{_IN}{{0,4}}(?:喜欢|偏[好爱向]|中意|钟意|讨厌|习惯|倾向|爱[吃喝用]|更愿意|更想)[^,。!]|宁[愿可肯]"
        r"|的话?(?:最|就?更|就)好",
        rf"{_OPENS_ZH}(?:最好[^的了]|优先|首选|尽量|(?:比较|更|不太?)(?:喜欢|习惯))"
        rf"|还是{_IN}{{1,10}}(?:(?:比较|更)(?:好|方便|合适)|(?:好|方便)一?[些点])",
        r"(?:平[时常]|一般|通常|一直|向来)都?是?只?[喝吃用穿选坐住买走]",
    ),
    # Praise for what the other person just said.
    "reaction": (
        r"\b(?:like|love|enjoy|hate) (?:that|this|how|your|you|these|what|them|seeing|hearing|the (?:way|idea))\b",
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
