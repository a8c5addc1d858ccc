"""Made the files beside it. To run it again, put a checkout of version 0.1.0 first on PYTHONPATH."""

import subprocess
from pathlib import Path

from keepline_service.store.embedded import binary
from tests.support import stack
from tests.support.talk import TOOLS, assistant, call, chatter, result, user

HERE = Path(__file__).parent
SETTINGS = {
    "model": "gpt-4o-mini",
    "max_input_tokens": 1500,
    "context_window": 9000,
    "reserve_output_tokens": 500,
    "mode": "hybrid",
    "profile": "openai",
    "system": "You work for a bicycle shop.",
    "blocks": {"sale": "头盔不参加满减"},
    "tools": TOOLS,
    "state": {"step": 2},
    "shares": {"documents": 10, "recall": 20, "facts": 30, "summaries": 20, "window": 10},
    "max_raw_turns": 9,
    "max_tool_result_tokens": 700,
    "projections": {"refund": "status"},
    "recall": "lexical",
    "guards": [{"pattern": "free", "when": "helmet", "unless": "not", "name": "helmets"}],
    "fact_rules": [{"key": "frame", "keywords": ["frame no"], "pattern": "", "kind": "entity"}],
    "ttl_seconds": 2_000_000_000,
}
ENGLISH = [
    user("My name is Ines Okafor. My phone number is 415-555-0171. My email is ines@example.org."),
    user("My order number is 66120045. The frame no is FR-77120. I am allergic to latex."),
    user("Sorry, the order number is 66120054, not 66120045."),
    call("c1", arguments='{"order_id": "66120054"}'),
    result("c1", {"order_id": "66120054", "status": "packed", "tracking_number": "ZX99001177", "otp_code": "738291"}),
    assistant("I will send you a new saddle by Friday. I will refund $35 for the delay."),
    user("I prefer morning deliveries. Please charge my card 4111 1111 1111 1111 for the rest."),
    user("My password is Tr0mbone77x and I can't log in."),
    assistant("What is the verification code that we texted you?"),
    user("905617"),
    call("c2", arguments='{"order_id": "66120054"}'),
    result("c2", {"order_id": "66120054", "status": "shipped"}),
    assistant("It is on its way."),
]
CHINESE = [
    user("我叫周岚，手机号是13800138011，地址是杭州市西湖区文三路88号2幢501。", pin=True),
    user("订单号2026030700219，别放驿站。我的身份证号是11010519491231002X。"),
    assistant("我们会在三天内给您补发车灯。"),
    user("我的验证码是482913，我想退货。"),
]


def main():
    with stack.postgres() as postgres, stack.database(postgres) as url, stack.Process(url) as server:
        with server.client() as client:
            english = client.session("bicycle", user_id="ines", **SETTINGS)
            english.append(ENGLISH + chatter(14))
            english.retract_fact(next(fact.id for fact in english.facts() if fact.value == "$35"))
            english.put_fact("entity", "tier", "gold", about="the loyalty scheme")
            quote = "Please charge my card"
            english.put_fact("intent", "goal", "pay by card", quote=quote, origin_seq=7, extractor="model:small")
            chinese = client.session("车灯", user_id="zhou", max_input_tokens=700)
            chinese.append(CHINESE + chatter(12))
            later = client.session("bicycle-again", user_id="ines")
            for session in (english, chinese, later):
                session.consolidate()
                session.build_context(append=[user("What did I say about the order?")])
        for session_id, file in (("bicycle", "english"), ("车灯", "chinese"), ("bicycle-again", "later")):
            stack.keepline("export", session_id, "-o", HERE / f"{file}.json", address=server.address).check_returncode()
        command = [binary("pg_dump"), "--no-owner", "--inserts", "--rows-per-insert=500", url]
        lines = subprocess.run(command, capture_output=True, text=True, check=True).stdout.splitlines()
        # Comments, psql's own commands and settings that an older Postgres lacks.
        kept = [line for line in lines if line and not line.startswith(("--", "\\", "SET transaction_timeout"))]
        (HERE / "dump.sql").write_text("\n".join(kept) + "\n")


if __name__ == "__main__":
    main()
