"""Compares the meter with what OpenAI billed for recorded requests.

    python bench/token_counts.py --data DIR

The families' constants are fitted on the even rows of DIR/openai_token_counts.jsonl, counting from 0.
The odd rows are the check. Exits with 1 if any row is counted under its bill.
"""

import argparse
import json
import statistics
from collections import defaultdict
from pathlib import Path

from keepline_service.formats import parse
from keepline_service.model import Json, Opaque
from keepline_service.tokens import meter_for


def excess(row: Json) -> int:
    meter = meter_for(row["model"])
    total = meter.request + meter.tools(row.get("tools", []))
    for body in row["messages"]:
        message = parse(json.dumps(body))
        total += meter.message(message)
        total += sum(meter.opaque(part) for part in message.parts if isinstance(part, Opaque))
    return total - int(row["prompt_tokens"])


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--data", type=Path, required=True, metavar="DIR")
    lines = (parser.parse_args().data / "openai_token_counts.jsonl").read_text("utf-8").splitlines()
    rows = [json.loads(line) for line in lines]
    excesses = [excess(row) for row in rows]
    by_model = defaultdict(list)
    for row, over in zip(rows, excesses, strict=True):
        by_model[row["model"]].append(over)
    groups = {"fitted half": excesses[::2], "checked half": excesses[1::2], "all": excesses}

    print("Tokens counted over the bill")
    print(f"{'':16}{'rows':>6}{'under':>7}{'least':>7}{'median':>8}{'most':>6}")
    for name, group in (groups | dict(sorted(by_model.items()))).items():
        under = sum(over < 0 for over in group)
        print(f"{name:16}{len(group):6}{under:7}{min(group):7}{statistics.median(group):8g}{max(group):6}")
    return int(min(excesses) < 0)


if __name__ == "__main__":
    raise SystemExit(main())
