"""The pieces that the cues are built from.

The verbs of a trade cannot be listed, so most frames take any verb but the few that look something up or chat.
"""

from keepline_service.facts.cues import any_of, other_than

# The start of a clause, after any filler.
FILLER = r"(?:(?:ok|okay|yes|hi|also|just|now|go ahead|and|but|so|then|please|pls|plz|kindly),? )*"
OPENS = rf"(?:^[\s*-]*|[,;:—] ?| - |\b(?:and|but|so|please|pls) ){FILLER}"
OPENS_ZH = r"(?:^|[,;: ])(?:请|麻烦|但是?|还有|另外|那|你们?|您|以后|也|就|还|先|再|快点?|求求?[你您了]|直接|顺便)*"
_ADVERB_WORDS = (
    "also now just already then still soon all both really actually definitely certainly surely totally absolutely"
    " personally gladly happily quickly promptly immediately successfully automatically manually fully finally much"
    " simply urgently strongly greatly severely"
)
ADVERBS = rf"(?:(?:{any_of(_ADVERB_WORDS)}|(?:go|gone|went) ahead and) )*"
WILL = (
    r"(?: ?'ll| will| shall| (?:aim|intend|expect)s? to"
    r"|(?:'m|'re|'s| am| are| is) (?:gonna|(?:going|about|due|set|scheduled|committed) to)) "
)
BE = r"(?: ?'m| ?'re| am| are)"
OBJECT = any_of("the a an this that these those it them me my us our you your all both some everything another")
# Any character that leaves the clause open.
IN = r"[^,;]"

# Chinese verbs of service are compounds of a few characters.
SERVE_ZH = (
    r"(?:[退赔补返寄送修换派催办改调删免]|发[货出放送给到您你]|[重转下群]发|到[账货场达您]|上[门线报]|回[电复访款]"
    r"|开[通具票好]|联系|通知|答复|跟进|处理|解[决冻除绑锁]|安排|生效|恢复|取消|关[闭掉]|提交|登记|备注|升级|更新"
    r"|反馈|拦截|冻结|注销|重置|加急|申请|预[约订留]|转[交给接]|出[库单票结]|致电|添加|绑定|激活|变更|挂失|通过|审核)"
)
FOR_YOU_ZH = "[给为帮替][您你]"

# Verbs that leave nothing owed or done, in the present and in the past.
_IDLE = (
    "be need require check double look see search try review verify find read start begin proceed continue help"
    " assist wait explain walk guide go do think love like enjoy miss remember know want hope talk use calculate"
    " retrieve gather list show say admit bet suggest recommend understand cost depend vary feel"
    " allow save compare believe mean first not never always only the a an your our this that"
)
VERB = rf"{other_than(f'{_IDLE} {_ADVERB_WORDS}')}\b"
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
PARTICIPLE = rf"(?:{_REGULAR}|{any_of(_IRREGULAR + ' given taken written frozen unfrozen withdrawn spoken done')})\b"
PAST = rf"(?:{_REGULAR}|{any_of(_IRREGULAR + ' gave took wrote froze withdrew rang spoke left')})\b"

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
ACTION = rf"{other_than(f'{_MUSING} {_CLOSED_CLASS}')}\b"
