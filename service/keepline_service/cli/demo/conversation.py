"""A made-up after-sales chat: nineteen turns about a broken monitor, and a reply that invents a refund."""

import json
from datetime import datetime, timedelta

from keepline_service.cli.demo import shop
from keepline_service.cli.demo.shop import ORDER, RETURN, TRACKING
from keepline_service.model import Json

BUDGET = 4000
SYSTEM = (
    "You are the after-sales assistant of an electronics shop. Be brief and honest. "
    "Look things up before you answer. Only the returns team can decide on money."
)
TOOLS = [
    {
        "type": "function",
        "function": {
            "name": name,
            "description": description,
            "parameters": {"type": "object", "properties": {argument: {"type": "string"}}, "required": [argument]},
        },
    }
    for name, argument, description in (
        ("get_order", "order_id", "Look up an order."),
        ("search_policy", "query", "Search the returns policy."),
        ("create_return", "order_id", "Open a return and book a pickup."),
        ("track_parcel", "tracking_number", "List a parcel's scans."),
        ("list_contacts", "order_id", "List earlier contacts about an order."),
        ("check_stock", "item", "See whether an item is in stock."),
        ("get_return", "return_id", "Look up the progress of a return."),
    )
]

# What a model that had lost the thread said next. The amount is the monitor's price; nobody approved a refund.
INVENTED_REPLY = "Good news, Ms Lin! Your refund of 4,999 yuan has been approved and will reach your card in 3 days."

# What an agent needs in order to answer the last message, and words that show that a context has it.
ESSENTIALS = {
    "name": "Lin Yue",
    "phone digits": "6027",
    "what she wants": "return it and get my money back",
    "locker instruction": "never leave it in the parcel locker",
    "order number": ORDER,
    "tracking number": TRACKING,
    "return status": "awaiting inspection",
}


def messages() -> list[Json]:
    """The whole chat. It ends with the customer's last message, still unanswered."""
    chat = _Chat()
    chat.at("2025-05-21 19:12")
    chat.user(
        "Hi, my name is Lin Yue, phone ending in 6072. The monitor you delivered yesterday has a green line right "
        "down the middle. I want to return it and get my money back. And if you send me anything, never leave it in "
        "the parcel locker. This one sat in there all night."
    )
    chat.agent("I'm sorry, Ms Lin, that's a poor way to unbox a new screen. Could you give me the order number?")
    chat.user(f"You can't see that from my account? Fine. The order number is {ORDER}. Sorry, my phone ends in 6027.")
    chat.tool("get_order", shop.order(), order_id=ORDER)
    chat.agent("Thank you, I have it: the Lumen 32-inch 4K. Does the line still show with a different cable?")
    chat.user("Two cables, two laptops. It's there with nothing plugged in at all. Please don't read me the script.")
    chat.agent("Understood, no more tests. That points to the panel itself.")
    chat.user("So can I send it back or not? I've already cut the tape on the box, obviously.")
    chat.tool("search_policy", shop.policy(), query="faulty monitor, box opened")
    chat.agent("You can. An opened box is fine for faulty goods. The warehouse inspects it first, and then decides.")
    chat.user("Inspects it. It has a line down the middle, a child could inspect it. Just book the pickup.")
    chat.tool("create_return", shop.new_return(), order_id=ORDER)
    chat.agent(
        f"Your return number is {RETURN}, and the pickup is booked for tomorrow morning. "
        "I will email you the return label tonight."
    )

    chat.at("2025-05-22 13:31")
    chat.user("I got the label, thanks. But it's half past one. I took the morning off work and nobody came.")
    chat.agent("I'm sorry you lost your morning. The depot missed the slot; the next one is tomorrow evening.")
    chat.user("Unbelievable. Do you people ever turn up when you say you're going to?")
    chat.agent("You have every reason to be annoyed. The evening slot is confirmed on the depot's side.")

    chat.at("2025-05-23 18:55")
    chat.user(f"He finally came. Didn't even say sorry. The slip says tracking number {TRACKING}.")
    chat.agent("Thank you, that's noted. It usually takes two or three days to reach the warehouse.")

    chat.at("2025-05-28 20:04")
    chat.user("Five days and not a word from anyone. Where is it?")
    chat.tool("track_parcel", shop.parcel(), tracking_number=TRACKING)
    chat.agent("It was signed for at our Kunshan warehouse on 26 May.")
    chat.user("So it's been sitting there since Monday?? 你们到底有没有人在管这件事？")
    chat.agent("It has, and you should have been told when it arrived. I'm sorry.")
    chat.user("I rang your hotline three times. Each time I had to tell the whole story again from the start.")
    chat.tool("list_contacts", shop.contacts(), order_id=ORDER)
    chat.agent("I can see all three calls. They were passed between teams, and none of them got you an answer.")
    chat.user("I edit video for a living. I've been doing it on a 13-inch laptop for a week and my neck is killing me.")
    chat.agent("That sounds miserable. Would it help if I looked at whether a replacement would be quicker?")
    chat.user("Look if you like. I doubt I'd trust another one.")
    chat.tool("check_stock", shop.stock(), item=shop.PRODUCT)
    chat.agent("It wouldn't be quicker. That model is out of stock until at least 20 June.")
    chat.user("Of course it is. Forget that, then.")
    chat.agent("Agreed, we'll stay with the return.")
    chat.user("My colleague bought one from the shop across the road and they sorted hers out in an afternoon.")
    chat.agent("That's how it ought to go, and I'm sorry that it hasn't here.")
    chat.user("Stop apologising and tell me what is actually happening with it right now.")
    chat.tool("get_return", shop.return_progress(), return_id=RETURN)
    chat.agent("It's in the queue for a test bench. Nobody has examined it yet, so there is no decision.")
    chat.user("Two days to plug in a monitor. Is there a manager there, or is it robots all the way up?")
    chat.agent("There is a duty manager on the hotline from nine in the morning. I can't move the queue myself.")
    chat.user("I've got screenshots of all this, you know. The consumer association is going to love them.")
    chat.agent("You're entitled to take it to them, and the record of this chat is yours to use.")
    chat.user("Last chance. My card bill is due on Friday. Am I getting my money or not? Yes or no.")
    return chat.messages


class _Chat:
    def __init__(self) -> None:
        self.messages: list[Json] = []
        self._time = datetime.min

    def at(self, time: str) -> None:
        self._time = datetime.fromisoformat(f"{time}+08:00")

    def user(self, text: str) -> None:
        self._add(role="user", content=text)

    def agent(self, text: str) -> None:
        self._add(role="assistant", content=text)

    def tool(self, name: str, result: Json, **arguments: str) -> None:
        call_id, function = f"call_{len(self.messages)}", {"name": name, "arguments": json.dumps(arguments)}
        self._add(
            role="assistant", content=None, tool_calls=[{"id": call_id, "type": "function", "function": function}]
        )
        self._add(role="tool", tool_call_id=call_id, content=json.dumps(result))

    def _add(self, **message: object) -> None:
        self._time += timedelta(seconds=40)
        self.messages.append(message | {"created_at": self._time.isoformat()})
