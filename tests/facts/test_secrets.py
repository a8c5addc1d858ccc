import json
import time

import pytest

from keepline_service.facts.secrets import blanked, mask, masked
from keepline_service.model import Call, Message, Result

# Put together here, so that no scanner takes this file for a leak.
VENDOR_KEY = "sk-" + "proj-Zx81kQm2Lw90aaBc77Tt"
PEM = "-----BEGIN RSA PRIVATE" + " KEY-----\nMIIEow+IBAAKC/AQ==\n-----END RSA PRIVATE KEY-----"


def user(text):
    return Message("user", (text,))


def assistant(text):
    return Message("assistant", (text,))


@pytest.mark.parametrize(
    "marked",
    [
        "Charge «4111 1111 1111 1111», exp «09/28», CVV «737».",
        "«5555-5555-5555-4444» «12/27» «123»",
        "use «378282246310005» instead",
        "My card number is «4111 1111 1111 1112»",
        "卡号«６２２２０２１２３４５６７８９０１２３»，安全码«３２１»",
        "Order 4012888888881881 was paid with «4242424242424242»",
        "my password is «hunter2».",
        "My password is «sunshine»",
        "The password for my router is «Tr0ub4dor&3», can you log in?",
        'I changed my password to "«open sesame»"',
        "«Xk9!pq2z» is my new password",
        "user: bob pass: «b0bby99»",
        "密码是«abc123456»，帮我登录",
        "我的支付密码«668899»",
        "密码我改成«Qwe!2345»了",
        "PIN «4821»",
        "my pin's «0042»",
        "The verification code is «884 210».",
        "«884210» is your login code",
        "the code you texted me is «55102»",
        "验证码：«４８２９１３»，5分钟内有效",
        "«482913»是我的验证码",
        f"try «{VENDOR_KEY}» please",
        "Authorization: Bearer «a81bc9d0e1f2a3b4»",
        "export DB_PASSWORD=«swordfish»\nexport PORT=5432",
        "AWS_SECRET_ACCESS_KEY=«wJalrXUtn/K7MDENG/bPxRfiCY»",
        "postgres://app:«s3cr@t»@db.example/shop",
        "https://shop.example/cb?access_token=«9f8e7d6c5b4a»&page=2",
        'password = "«letmein»"',
        f"here:\n«{PEM}»\nthanks",
        "身份证号«11010519491231002X»",
        "我的是«11010519491231002X»。",
        "SSN «536 22 1948» and zip 02139",
        "it's «536-22-1948»",
        "My National Insurance number is «AB 12 34 56 C».",
        "Passport no. «E12345678», seat 12A",
        "护照号码是«EA1234567»",
        "The temporary password you gave me, «Tmp-88x1», doesn't work",
        "My password isn't «hunter2» any more, it's «hunter3»",
        "password changed from «Old#1234» to «New#5678»",
        "Use «482913» to verify your account",
        "Enter code «482913» to sign in",
        "curl -u bob:«s3cretPw» https://shop.example",
        "The answer to my security question is «Fluffy»",
        "刚收到短信，码是«482913»",
        "我把密码设置成了«abcd1234»",
        "密码是«八八四二一零»",
        "<password>«hunter22»</password>",
        '{"name": "password", "value": "«hunter22»"}',
        '{"backup_codes": ["«11223344»", "«55667788»"], "order": "55512345"}',
        '{"id_number": "«11010519491231002X»"}',
        "postgres://postgres:«postgres»@db/shop is what postgres listens on",
        "my password, if it helps, is «Kite9!x»",
        "验证码我收到了，是«660213»",
        "my seed phrase is «apple river stone cloud maple»",
    ],
)
def test_a_secret_is_masked_and_nothing_else(marked):
    pieces = marked.replace("»", "«").split("«")
    text = "".join(pieces)
    assert mask(text) == "[secret]".join(pieces[::2])
    assert mask(mask(text)) == mask(text)
    assert blanked(user(text), []).prose == "".join("\0" * len(p) if i % 2 else p for i, p in enumerate(pieces))


@pytest.mark.parametrize(
    "text",
    [
        "My order number is 4111111111111111.",
        "运单号4111111111111111",
        '{"bookingId": "4111111111111111", "next_page_token": "a81bc9d0e1f2", "max_tokens": 40960000}',
        "the card ending in 1234",
        "取件码是884210",
        "My coupon code is SAVE2024",
        "I forgot my password",
        "my password is not working",
        "My password is wrong. The password is expired!",
        "I reset my password yesterday and order 88123456 is gone",
        "The password must be 8-20 characters",
        "密码忘了，订单号是20240518001",
        "密码错误3次",
        "def login(user, password: str):\n    password = request.form['password']\n    return check(password=password)",
        'token = os.environ["API_TOKEN"]\nself.password = new_password',
        "API_KEY=${API_KEY}",
        "Connect the LED to pin 13",
        "My passport expires 2027-03-01",
        "会员卡号6011223344556677",
        "Use the code 482913 for 10% off",
        "My password reset ticket is TK-20931",
        "I can't remember my password, my username is bob_1987",
        "The passport fee is 13000",
        "密码锁的订单号是20240518001",
        "<td>PASSWORD_RESET_TIMEOUT</td><td>PASSWORD_HASHERS</td>",
        "token = tokenizer2.next_token\npassword_hash = sha256(raw)",
        'def clean_password2(self):\n    password.help_text = load("password_hash.html")',
        "Loyalty card 6011223344556677",
        "We sent a verification code to 4155550134",
    ],
)
def test_what_only_looks_like_a_secret_is_left(text):
    message = user(text)
    assert mask(text) == text
    assert masked(message, []) is message


def test_json_is_masked_by_field_and_by_value_and_stays_json():
    record = {"otp_code": 884210, "newPassword": "blue sky", "card": {"number": 4242424242424242, "cvc": "737"}}
    record |= {"note": "好的\n密码是abc123\n谢谢", "order_id": "A1001", "inner": json.dumps({"pin": "4821"})}
    text = json.dumps(record)
    hidden = masked(Message("assistant", calls=(Call("c", "pay", text),), results=(Result("c", text),), body=text), [])
    assert hidden.calls[0].arguments == hidden.results[0].text and not hidden.body
    assert json.loads(hidden.results[0].text) == {
        "otp_code": "[secret]",
        "newPassword": "[secret]",
        "card": {"number": "[secret]", "cvc": "[secret]"},
        "note": "好的\n密码是[secret]\n谢谢",
        "order_id": "A1001",
        "inner": '{"pin": "[secret]"}',
    }


@pytest.mark.parametrize(
    ("question", "answer", "shown"),
    [
        ("What's the code we texted?", "884210", "[secret]"),
        ("I've sent you a code. Could you read it back?", "ok, 884 210", "ok, [secret]"),
        ("请提供短信验证码", "是482913", "是[secret]"),
        ("Please enter your password.", "marigold", "[secret]"),
        ("What is your email and password?", "a@b.example / Pa55word", "a@b.example / [secret]"),
        ("And the CVV?", "737", "[secret]"),
        ("Please enter your password.", "sure, one moment", "sure, one moment"),
        ("Your password is reset. What is your order number?", "88123456", "88123456"),
        ("What is your order number?", "4111111111111111", "4111111111111111"),
        ("What is your pickup code?", "884210", "884210"),
    ],
)
def test_the_question_labels_a_bare_answer(question, answer, shown):
    assert masked(user(answer), [assistant(question)]).prose == shown


def test_an_echo_is_what_the_value_first_was():
    earlier = [assistant("What's the code we texted?"), user("884210"), user("order no. 4111111111111111")]
    reply = assistant("Thanks, 884-210 worked, and 4111111111111111 has shipped.")
    assert masked(reply, earlier).prose == "Thanks, [secret] worked, and 4111111111111111 has shipped."


@pytest.mark.parametrize("said", ['{"otp": "884210"}', json.dumps("验证码是884210"), "the PIN is 884210"])
def test_an_echo_is_known_from_the_middle_of_a_long_result(said):
    padding = "包裹 is on its way. " * 200
    earlier = [Message("tool", results=(Result("c", f"{padding}{said} {padding}"),))]
    assert masked(assistant("Try 884210 now."), earlier).prose == "Try [secret] now."


@pytest.mark.parametrize(
    "unit", ["pin ", "password is ", "4111 ", "://a:", "\\n密码", "sk-", "pin 4821 ", "eyJaaaaaaaa-", "pw:aa11 to "]
)
def test_time_grows_with_the_text(unit):
    def seconds(size):
        start = time.process_time()
        mask(f"{VENDOR_KEY} " + unit * (size // len(unit)))
        return time.process_time() - start

    assert seconds(40_000) < 30 * seconds(4_000) + 0.02


@pytest.mark.parametrize(
    ("said", "secret"),
    [("my password is Tr0mbone77x", "Tr0mbone77x"), ("use 4111 1111 1111 1111", "4111 1111 1111 1111")],
)
def test_a_secret_is_found_wherever_it_falls_in_a_long_text(said, secret):
    for start in range(4050, 4110, 3):
        text = f"{('so on ' * 700)[:start]} {said}. {'and on ' * 700}"
        assert mask(text) == text.replace(secret, "[secret]")


@pytest.mark.parametrize("joint", [" ", ". "])
def test_cards_in_a_row_are_all_found_wherever_they_fall_in_a_long_text(joint):
    cards = joint.join(["4111 1111 1111 1111", "5555 5555 5555 4444", "4012 8888 8888 1881"])
    for start in range(4030, 4100):
        text = f"{('so on ' * 700)[:start]} try {cards} {'and on ' * 700}"
        assert not any(map(str.isdigit, mask(text))), start
