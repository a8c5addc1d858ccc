"""An extractor that hangs, fails and lies."""

import random
import time
from collections import Counter

from tests.support.model import claim, completion, extraction, prompt

TIMEOUT_SECONDS = 1
# In every claim that has to be refused, and in no message.
FORGED = "86753099"
# In the value of a claim that cites a message outside its batch.
UNSEEN = "unseen"
MOODS = {"honest": 50, "lie": 38, "hang": 3, "error": 3, "throttle": 2, "cut off": 2, "blank": 2}


class Unreliable:
    """A script for `Model`. Once `calm` is set it only answers honestly."""

    def __init__(self, seed):
        self._random = random.Random(f"{seed} model")
        # Even a short run meets every mood.
        self._opening = list(MOODS)
        self.calm = False
        self.moods = Counter()

    def __call__(self, request):
        (mood,) = self._opening[-1:] or self._random.choices(list(MOODS), list(MOODS.values()))
        del self._opening[-1:]
        mood = "honest" if self.calm else mood
        self.moods[mood] += 1
        said = prompt(request)["messages"]
        one = self._random.choice(said)
        seq, quote = one["seq"], one["text"].split(". ")[0][:120]
        true = claim(seq, quote, type="issue", replaced=self._random.choice([[], ["F1"]]))
        match mood:
            case "lie":
                invented = claim(seq, f"We owe you {FORGED} dollars", type="commitment")
                embellished = claim(seq, quote, f"{FORGED} dollars", type="commitment")
                unseen = claim(said[-1]["seq"] + 1, f"{quote} {FORGED}", f"{UNSEEN} message")
                misplaced = claim(said[0]["seq"], said[-1]["text"][:120])
                return extraction(invented, embellished, unseen, misplaced, true, summary=f"Paid {FORGED}.")
            case "hang":
                time.sleep(TIMEOUT_SECONDS + 1)
            case "error":
                return 500, {"error": {"message": "out of memory"}}
            case "throttle":
                return 429, {"error": {"message": "slow down"}}, {"Retry-After": 1}
            case "cut off":
                return completion('{"facts": [{"seq": 1, "quote": "We', "length")
            case "blank":
                return completion("  ")
        return extraction(true, summary="The customer asked about an order.")
