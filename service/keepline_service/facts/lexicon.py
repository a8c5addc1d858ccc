"""The words that tell what a value is."""

import re

# Chinese, Japanese and Korean, where spaces and capitals do not mark out words.
CJK = re.compile(r"[\u2e80-\ud7af\uf900-\ufaff\U00020000-\U0003ffff]")


def _words(text: str) -> frozenset[str]:
    return frozenset(text.split())


# Nouns that label an identifier, by the key of the fact.
LABELS = {
    "order_number": "order orders purchase po 订单 定单 訂單",
    "ticket_number": "ticket tickets case complaint incident claim 工单 工單 服务单 投诉单 案件 受理",
    "tracking_number": "tracking waybill awb shipment consignment parcel package ups fedex usps dhl ems"
    " 快递 快遞 运单 運單 物流 包裹 顺丰 圆通 中通 申通 韵达",
    "booking_reference": "booking bookings reservation reservations confirmation reference references ref pnr"
    " locator 预订 预定 预约 訂位 确认 订座",
    "return_number": "return rma 退货 退货单 售后 售后单 换货",
    "refund_number": "refund 退款 退款单",
    "invoice_number": "invoice invoices receipt 发票 發票 账单",
    "transaction_number": "transaction payment 交易 流水 支付",
    "serial_number": "serial sn imei 序列 串号",
    "account_number": "account acct member membership loyalty 会员 會員 账号 帐号 账户",
    "user_id": "user username customer client 用户 用户名 客户",
    "policy_number": "policy contract 保单 合同",
    "coupon_code": "coupon promo voucher discount 优惠 优惠券 兑换 折扣",
    "postcode": "postcode zip zipcode postal post 邮编 邮政",
    "phone": "phone telephone tel mobile cell cellphone whatsapp hotline fax contact call"
    " 电话 電話 手机 手機 热线 座机 联系方式 致电 拨打",
    "identifier": "flight train model sku item product part 型号 航班 车次 商品 货号",
}
KEY_OF = {noun: key for key, nouns in LABELS.items() for noun in nouns.split()}

# Nouns that announce an identifier even without a marker, and from a distance.
SELF_MARKING = _words(
    "reference references ref pnr tracking postcode zip zipcode phone telephone tel hotline username"
    " 电话 電話 热线 联系方式 邮编 账号 帐号 用户名 型号"
)
# Nouns too common to label anything unless a marker follows: "customer id", but not "customer 12345".
NEED_MARKER = _words(
    "return refund payment customer client post policy discount purchase claim"
    " 退货 退款 换货 售后 支付 确认 客户 优惠 折扣 受理"
)
# Nouns that defer to one just before them: an "order confirmation number" is an order's.
DEFERRING = _words("reference ref confirmation 确认")

MARKERS = _words("number numbers no nr num id ids code codes # 号 號 号码 號碼 编号 編號 单号 單號 编码 码 单")
COPULAS = _words("is are was were be s reads : = 是 为 為")
# What else may stand between a label and its value.
FILLERS = _words(
    "* ` \" ' ( [ 【 「 . - _ with the not it its should will would actually now again 的 不 就 应该 改成 改为 换成"
)

# Fillers for a phone number only: "call me on …", but not "two tickets on …".
PHONE_FILLERS = _words("me us them back at on")

# What may follow a number that is a quantity, a time or a rank.
UNITS = (
    "st nd rd th s am pm h hr hrs hour hours min mins minute minutes sec secs ms day days night nights"
    " week weeks month months year years yr yrs yo k m km cm mm ft inch"
    " inches mile miles mph kg g mg lb lbs oz"
    " l ml kb mb gb tb kbps mbps gbps hz khz mhz ghz w kw kwh v mah p"
    " px dpi fps rpm bit x pcs pack piece pieces"
    " unit units items people person star stars point points times ish"
)
UNITS_ZH = "个 件 台 天 次 年 月 日 小时 分 米 公里 人 张 份 条 积分 元 块 万"

NUMERALS_ZH = "零一二两三四五六七八九十百千万亿"
# What multiplies the digits before it: 5万元, but not 5千克 or 6621千万不要.
SCALE_ZH = r"[百千万亿]+(?=[元块美欧英港日人多]|[^\u4e00-\u9fff]|$)"

CURRENCY_SIGNS = r"us\$ hk\$ \$ € £ ¥ ₹ ₩ usd eur gbp chf cad aud inr jpy rmb cny 人民币"
CURRENCY_WORDS = (
    "dollars dollar bucks euros euro pounds pound quid yuan yen rupees francs kr"
    " usd eur gbp chf cad aud inr jpy rmb cny"
)
CURRENCY_WORDS_ZH = "元 块钱 块 美元 美金 欧元 英镑 港币 日元"

# Capitals that are emphasis or a placeholder, although they stand where a code could.
SHOUTED = _words(
    "NEVER STILL AGAIN WRONG TODAY PLEASE URGENT ALREADY MISSING"
    " DAMAGED BROKEN INVALID UNKNOWN PENDING NUMBER"
    " CANCELLED CANCELED CONFIRMED DELIVERED SHIPPED DELAYED EXPIRED REQUIRED IMMEDIATELY"
)
# Names of standards and the like, which mix letters and digits but identify nothing of the user's.
COMMON_TERMS = "covid utf base sha ipv html win windows wifi usb hdmi ddr iphone ios mp formula top"

# Where phone numbers without a country code are tried, if nothing labels them.
PHONE_REGIONS = ("CN", "US", "GB")

CARD_WORDS = "card visa mastercard amex account 卡 账户"
PHONE_WORDS = "phone mobile cell 手机 电话"
LAST_DIGITS = (
    r"(?<![a-z_])end(?:ing|(?:s|ing) (?:in|with))",
    r"(?:card|number|phone|mobile|account|visa|one|it|that|which) ends",
    r"last (?:four|4|three|3|six|6)(?: digits)?(?: of [a-z ]{1,30}?)?",
    r"尾号|尾數|尾数|[后末][四4三3六6]位数?",
)
ASKS_LAST_DIGITS = r"last \w+ digits|尾号|[后末][四4]位"

# "X, not Y"; then "not Y but X"; then "Y was wrong, it is X".
THEN_OLD = r"[ ,(—–-]*(?:(?:and )?not|instead of|rather than|而?不是|而非)[ #]*"
NEGATED = r"(?:\bnot|isn't|wasn't|不是)[ #]*$"
THEN_NEW = r"(?: any ?more|了)?[ ,;.。—–-]*(?:but(?: rather)?|it(?:'s| is| was| should be)|its|而?是|应该是)[ :#]*"
WAS_WRONG = (
    r"[ ,]*(?:(?:is|was) (?:wrong|a typo|incorrect)|[写打说发输记]?错了|是错的|不对)[ ,;.。!—–-]*"
    r"(?:it(?:'s| is| should be)|the (?:right|correct) one is|(?:应该|正确的)?是)[ :#]*"
)
LIST_JOINT = r"[ *]*(?:[,;/、&]|,? ?(?:and|or)|,?(?:和|或者?|与|跟|以及|还有))[ *#]*"
ASKING = r"\?|please|贵姓|称呼|provide|need|tell me|请|麻烦|提供|多少"
ASKS_NAME = (
    r"\b(?:your|full|first|last|what|which|whose|a|passenger|guest)(?:'s)? name\b(?! of)"
    r"|\bname (?:on|for) (?:the|your|this)|(?:,|and) name\b(?! of)"
    r"|who(?:m)? (?:am i|i'm|i am|do i have the pleasure of) (?:speak|talk|chatt)ing|who(?:'s| is) calling"
    r"|(?:should|shall|may|can) i call you\?|姓名|[您你]的?名字|[您你]叫什么|称呼|贵姓"
)
ASKS_ADDRESS = (
    r"(?<!mail )(?<!\bip )(?<!web )\baddress|\bwhere\b.{0,40}\b(?:send|sent|ship|deliver|live)"
    r"|(?<!邮箱)(?<!邮件)地址|住址|[寄送发住][到往在]?哪"
)
ASKS_PHONE = r"(?:your|best|good|what|which) number|(?:reach|call|text) you (?:on|at)|[您你]的号码"
# What makes a run of digits a phone number, from anywhere earlier in the message.
ABOUT_A_PHONE = (
    r"\b(?:phone|mobile|cell|landline|whatsapp|(?:my|new|old|work|home|wrong) (?:number|no\b)|numbers\b"
    r"|(?:call|ring|text|reach) me)|手机|电话|座机|[新旧老换]号|我的号码"
)

# Words just before or after a contact detail that say that it no longer holds.
OUTDATED_BEFORE = (
    r"(?:\b(?:old|previous|former)(?: [a-z-]+){0,2}(?: is| was|,)?|used to (?:be|live at|use)|instead of|rather than"
    r"|(?:no longer|don't|do not|never|stop|can't) (?:use|using|have|live|at|on|call|ring|text|e?mail|send|ship)"
    r"(?: (?:it|me|anything|to|at|on|access)){0,3}|\b(?:ignore|forget|remove|delete|scrap|disregard)"
    r"|moved (?:out of|away from)|lost access to|\bnot (?:to|at|on)"
    r"|[旧老]的?(?:手机号?|号码?|电话|邮箱|地址)是?|(?:别|不要|不用|不)再?(?:打|用|[寄发送][到往]?|住在?))[ :(]*$"
)
OUTDATED_AFTER = (
    r"[ ,)]*(?:(?:which|that) )?(?:(?:is |was |has been |got )(?:now )?"
    r"(?:no longer|(?:my|the|an) old|old|dead|gone|wrong|outdated|out of (?:date|service)|disconnected|closed"
    r"|(?:being )?(?:cut off|cancell?ed|deactivated|shut down))"
    r"|no longer|(?:doesn't|does not|won't) (?:work|exist)|any ?more"
    r"|(?:这个|那个)?(?:号码?|邮箱|地址)?我?(?:已经?)?(?:不再?用|不住|停用|停机|注销|作废|是旧的|是以前的))"
)
# Words that say so only when the message also gives another value.
EARLIER_BEFORE = (
    r"(?:\b(?:was|were|had|left|down as|gave you|said|typed|wrote|(?:you|still) (?:have|show)s?(?: me at)?"
    r"|currently|replac(?:es?|ing))"
    r"|(?:原来|原先|之前|以前|刚才|原)[^,。;\d]{0,8})[ :(]*$"
)
CHANGE = r"chang|updat|switch|swap|replac|mov(?:e|ing)|correct|amend|went|gone|[改换搬]|更新|变更|->|→"
CHANGED_TO = (
    r"[ ,]*(?:(?:over )?to|with|for|->|=>|→|(?:帮我|请)?(?:修?改|更?换|搬|更新|变更|更改)[成为到至去]?了?)[ :]*"
)
ANOTHER = r"\b(?:other|another|second|different)\b|另一|另外|其他|第二|别的"

# Words that follow "my password is" or answer a request for it, and are not one.
NOT_PASSWORDS = _words(
    "wrong incorrect correct right invalid valid fine good okay weak strong short long same different gone lost"
    " forgotten unknown secret private safe secure blank empty null none true false reset broken stolen here there"
    " that this what which below above mine case-sensitive simple easy hard complex optional mandatory necessary"
    " important sent set ready string text bytes bool boolean password pass undefined sure yeah nope thanks sorry"
    " wait done hello never again today yesterday"
)

# Capitalised words that follow "I'm" or "this is" and are not a name.
NOT_NAMES = _words(
    "i a an the not so very really just still also sorry looking trying going calling here fine good great ok"
    " okay sure happy glad afraid interested gold silver platinum premium prime vip american british chinese"
    " english french german indian italian canadian spanish japanese"
    " ridiculous unacceptable urgent and but my"
    " on in at is was wrong spelled spelt misspelled incorrect missing correct from with monday tuesday"
    " wednesday thursday friday saturday sunday please thanks what listed already order"
)
SURNAMES = (
    "王李张刘陈杨黄赵吴周徐孙马朱胡郭何高林罗郑梁谢宋唐许韩冯邓曹彭曾肖田董袁潘于蒋蔡余杜叶程苏魏吕丁任沈姚卢"
    "姜崔钟谭陆汪范金石廖贾夏韦付傅方白邹孟熊秦邱江尹薛闫段雷侯龙史陶黎贺顾毛郝龚邵万钱严覃武戴莫孔向汤常温康"
    "施文牛樊葛邢安齐易乔伍庞颜倪庄聂章鲁岳翟殷詹申耿关兰焦俞左柳甘祝包宁尚符舒阮柯纪梅童凌毕季裴霍涂苗谷盛曲"
    "張劉陳楊黃趙吳孫馬羅鄭謝許韓馮鄧蕭葉蘇"
)
COMPOUND_SURNAMES = "欧阳 司马 上官 诸葛 东方 皇甫 令狐 慕容 司徒 夏侯"
# Ordinary words that begin with a surname, and characters that end a phrase but not a name.
NOT_NAMES_ZH = (
    "高级 高中 金卡 金牌 白金 黄金 白领 常客 周[一二三四五六日末] 江苏 江西 安徽 广东 宁波 武汉 苏州 方便 付款"
    " 谢谢 马上 陆续 任何 何必 高兴 安全 包裹 包邮 金额 余额 常用 关闭 关于 许多 毕竟 左右 曾经 方式 范围 钱包"
)
NOT_IN_NAMES_ZH = "的了吗呢吧啊们人员户是在"

# What people say when they are asked for a name and give none.
NOT_ANSWERS = NOT_NAMES | _words(
    "yes yeah yep yup no nope nah oh ah um uh hmm hm hi hello hey bye thank thx you your me we us he she they it its"
    " it's that that's this these there who why how when where which whats what's one two moment sec second minute"
    " min bit hold hang wait waiting let lemme give get got check checking look find know need needed want would"
    " rather prefer can can't cant cannot could should don't dont didn't won't wont am are be been have has had do"
    " does did say said told tell gave given to of for by as or if about above below before earlier later again"
    " now never mind nevermind nothing none same course certainly absolutely definitely alright right cool maybe"
    " idk dunno brb lol skip pass stop cancel refund return help human agent manager person someone speak talk"
    " name surname email phone number address account file private anonymous unknown forgot problem worries any"
    " all go ahead coming up back off out too yet morning afternoon evening seriously ugh pardon excuse first last"
    " item package parcel delivery payment card broken damaged late arrived status question password"
    " actually unfortunately honestly apologies well anyway sadly"
)
NAME_PARTICLES = _words("de del della da di du dos van von der den la le bin al el")

STREETS = (
    "street st avenue ave road rd lane ln drive dr boulevard blvd way court ct place pl terrace square sq close"
    " crescent gardens grove row mews parade parkway pkwy highway hwy circle trail walk quay plaza"
)
# Kinds of street that come before the name, or are joined to its end.
STREETS_FIRST = "rue avenue boulevard chemin calle avenida via viale piazza rua"
STREET_ENDINGS = "straße strasse weg platz allee gasse straat laan gracht gatan vej"
FLATS = "flat apartment apt unit suite ste floor room building"
NOT_IN_STREETS = "a an the on in at to of for from by my your our this that it is are was and or not with i"
ADDRESS_LABELS = r"address(?: is|:| to| should be)|(?:ship|deliver|send)(?: it| them)? to|i live at"
ADDRESS_LABELS_ZH = r"(?:地址|住址)(?:是在|是|为|在|有|改成|改为|改到|:)?|寄到|送到|寄往|我住在?"
# What makes an address the writer's, from elsewhere in the message.
ABOUT_AN_ADDRESS = (
    r"\b(?:address|mov(?:ed|ing)|relocat|liv(?:e|ing)\b|ship|deliver|redirect|reroute|forward|sen[dt]\b|post\b|mail\b"
    r"|(?:new|my) (?:place|home)"
    r"|(?:change|update|switch) it|(?:not|isn't|instead of|now at) \d)"
    r"|地址|住址|[寄送搬住]|发[到往]|[改换][成到为]|不是"
)
ADDRESS_PARTS_ZH = "省市区县镇乡村路街道巷弄号栋幢楼室"
# Words that stand around a Chinese address and never in one.
AROUND_ADDRESS_ZH = (
    r"(?:[修更]?改|更?换|搬家?|寄|送|发|更新|变更)[成为到至去往]|[改别][寄送发]|搬家|住在"
    r"|不住|而?不是|应该|现在|已经|不[用要]再?[寄送发]?"
    r"|[写填说打]错"
    r"|电话|手机|收[件货]人|联系|邮编|谢谢|麻烦|可以|就行|就好|没错|不?对(?![外面])|这[个里边]|那[个里边]|从(?!化)|(?<!美)的"
    r"|[是到在我你您把请了吗吧呢啊哦呀哈嗯]"
)

# The last word of a JSON field that holds an identifier, and fields that only look so.
ID_FIELDS = _words("id ids number numbers no num code ref reference sku sn email phone mobile pnr")
PLUMBING = _words(
    "request trace span correlation log error err status http page country currency area language version"
    " response result"
)
# Ids of who owns a record, which are its subject only if it has no other.
OWNER_FIELDS = _words("user customer member account email phone mobile zip postal")
STATUS_FIELDS_ZH = ("状态", "狀態")
# Values of `status` that describe the call and not the thing.
CALL_OUTCOMES = _words("ok success error true false none null")
