"""What the made-up shop's systems return: as in real ones, a few useful fields above pages of detail."""

from collections.abc import Iterator
from datetime import datetime, timedelta
from itertools import cycle, islice

from keepline_service.model import Json

ORDER = "20250518007731"
TRACKING = "SF1408826590317"
RETURN = "RT-5520913"
PRICE = 4999
PRODUCT = "Lumen 32-inch 4K monitor"

_SITES = ("Hangzhou Binjiang depot", "Xiaoshan sorting centre", "Jiaxing hub", "Kunshan returns warehouse")
_TEAMS = ("front line", "after-sales", "logistics", "warehouse", "billing")


def order() -> Json:
    steps = ("price checked", "stock reserved", "risk score refreshed", "invoice synced", "packing list printed")
    return {
        "order_id": ORDER,
        "status": "delivered",
        "item": PRODUCT,
        "price": PRICE,
        "currency": "CNY",
        "audit_log": _log("2025-05-18 10:02", 275, step=steps, system=("checkout", "inventory", "ledger")),
    }


def policy() -> Json:
    goods = ("monitors", "televisions", "laptops", "printers", "cameras", "speakers", "routers", "tablets", "phones")
    faults = ("dead pixels", "transport damage", "missing parts", "no power", "the wrong model", "a change of mind")
    terms = (
        "Goods go back in their original packaging, with all cables and the stand.",
        "The warehouse inspects returned goods before any decision on money is made.",
        "Photographs taken on the day of delivery are accepted as evidence.",
        "The shop bears the return postage where the fault is confirmed.",
        "A replacement is subject to stock at the regional warehouse.",
    )
    cases = [(kind, fault) for kind in goods for fault in faults for _ in range(4)]
    return {
        "summary": "Faulty goods can be returned within 15 days. Refunds are decided after inspection.",
        "clauses": [
            {"section": number, "applies_to": f"{kind} with {fault}", "text": text}
            for number, ((kind, fault), text) in enumerate(zip(cases, cycle(terms)), 1)
        ],
    }


def new_return() -> Json:
    return {
        "return_id": RETURN,
        "order_id": ORDER,
        "return_status": "awaiting pickup",
        "pickup_slots": _log("2025-05-22 08:00", 257, depot=_SITES[:2], availability=("free", "full", "nearly full")),
    }


def parcel() -> Json:
    scans = ("arrived", "weighed", "sorted", "loaded", "departed", "position reported")
    return {
        "tracking_number": TRACKING,
        "order_id": ORDER,
        "carrier": "SF Express",
        "last_scan": "signed for at the Kunshan returns warehouse on 26 May",
        "scans": _log("2025-05-23 18:40", 262, scan=scans, site=_SITES),
    }


def contacts() -> Json:
    notes = ("customer asked for news", "passed to another team", "no answer from the warehouse", "reminder sent")
    return {
        "summary": "Three earlier calls about this return. No decision is recorded.",
        "entries": _log("2025-05-21 09:15", 257, note=notes, team=_TEAMS),
    }


def stock() -> Json:
    return {
        "item": PRODUCT,
        "price": PRICE,
        "in_stock": False,
        "next_delivery": "not before 20 June",
        "checks": _log("2025-05-27 06:00", 262, site=_SITES, result=("none on the shelf", "none in transit")),
    }


def return_progress() -> Json:
    steps = ("queued for a bench", "queue position updated", "bench busy", "shift handover", "label rescanned")
    return {
        "return_id": RETURN,
        "order_id": ORDER,
        "return_status": "awaiting inspection",
        "refund_approved": False,
        "history": _log("2025-05-26 14:05", 257, step=steps, team=_TEAMS[2:4]),
    }


def _log(start: str, rows: int, **columns: tuple[str, ...]) -> list[Json]:
    def entries() -> Iterator[Json]:
        time = datetime.fromisoformat(start)
        for values in zip(*map(cycle, columns.values()), strict=False):
            time += timedelta(minutes=7 + time.minute % 13)
            yield {"time": f"{time:%Y-%m-%d %H:%M}", **dict(zip(columns, values, strict=True))}

    return list(islice(entries(), rows))
