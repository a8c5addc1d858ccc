"""How often the messages that answer a question are in the context."""

import random
import re
from collections import defaultdict

import Stemmer
from rank_bm25 import BM25Okapi

from bench import datasets
from bench.common import arguments, cost, new_id, service, share, table, trimmed
from tests.support import providers

CATEGORIES = {1: "multi-hop", 2: "temporal", 3: "open-domain", 4: "single-hop"}
ASK = {
    "地址": ["{}的地址是什么？", "{}在哪儿来着？", "再告诉我一下{}的地址。"],
    "人均消费": ["{}的人均消费是多少？", "去{}吃饭一个人大概要花多少钱？"],
    "价格": ["{}的价格是多少？", "{}住一晚多少钱？"],
    "门票": ["{}的门票多少钱？", "之前说{}的票价是多少？"],
}
stemmer = Stemmer.Stemmer("english")


def words(text):
    """Stems, and pairs of characters for Chinese."""
    pairs = [run[i : i + 2] for run in re.findall("[\u4e00-\u9fff]+", text) for i in range(len(run) - 1)]
    return stemmer.stemWords(re.findall("[a-z0-9]+", text.lower())) + pairs


def plain_bm25(index, log, question, budget):
    """The best messages, with the whole budget spent on them."""
    scores, chosen = index.get_scores(words(question["content"])), [question]
    budget -= 3 + cost(question)
    for position in scores.argsort()[::-1]:
        if (budget := budget - cost(log[position])) < 0:
            return chosen
        chosen.append(log[position])
    return chosen


def contexts(client, log, questions, budget):
    """For each question, the text of Keepline's context and of the two baselines'."""
    session = client.session(new_id(), max_input_tokens=budget)
    session.append(log)
    session.consolidate()
    index = BM25Okapi([words(message["content"]) or ["-"] for message in log])
    for text in questions:
        question = {"role": "user", "content": text}
        ours = session.build_context(append=[question]).messages
        session.rewind(len(log))
        assert providers.count(ours) <= budget
        built = (ours, plain_bm25(index, log, question, budget), trimmed([*log, question], budget))
        yield [flat(providers.text_of(context)) for context in built]


def flat(text):
    return " ".join(text.split())


def evidence(client, data):
    rows = []
    for budget in (4000, 2000):
        found = defaultdict(list)
        for log, questions in datasets.locomo(data):
            built = contexts(client, log, [question for question, _, _ in questions], budget)
            for (_, category, seqs), texts in zip(questions, built, strict=True):
                present = [all(flat(log[seq - 1]["content"]) in text for seq in seqs) for text in texts]
                found["all"].append(present)
                found[CATEGORIES[category]].append(present)
        rows += [
            [f"{budget:,}", name, len(found[name]), *map(share, zip(*found[name], strict=True))]
            for name in ("all", *CATEGORIES.values())
        ]
    table(["LoCoMo budget", "Questions", "Count", "Keepline", "Plain BM25", "trim_messages"], *rows)


def places(turns):
    """The (place, slot, message) for each address or price that was given while one place was the topic."""
    current = {}
    for turn in turns:
        named = defaultdict(set)
        for _, domain, slot, value in turn["dialog_act"]:
            if slot == "名称" and value:
                named[domain].add(value)
        current |= {domain: names.pop() if len(names) == 1 else None for domain, names in named.items()}
        for act, domain, slot, value in turn["dialog_act"]:
            given = turn["role"] == "sys" and act == "Inform" and slot in ASK and value and value in turn["content"]
            if given and current.get(domain):
                yield current[domain], slot, turn["content"]


def chinese(client, data):
    rows = []
    for budget in (4000, 2000):
        found, rng = [], random.Random(0)
        for group in datasets.groups(datasets.crosswoz(data), 50):
            log = [message for dialogue in group for message in dialogue[0]]
            answers = defaultdict(list)
            for place, slot, message in (entry for dialogue in group for entry in places(dialogue[2])):
                answers[place, slot].append(flat(message))
            questions = [rng.choice(ASK[slot]).format(place) for place, slot in answers]
            for given, texts in zip(answers.values(), contexts(client, log, questions, budget), strict=True):
                found.append([any(message in text for message in given) for text in texts])
        rows.append([f"{budget:,}", len(found), *map(share, zip(*found, strict=True))])
    table(["CrossWOZ budget", "Questions", "Keepline", "Plain BM25", "trim_messages"], *rows)


if __name__ == "__main__":
    parser = arguments(__doc__, "locomo", "crosswoz")
    parser.add_argument("--embedding-model", help="such as local:Xenova/all-MiniLM-L6-v2")
    args = parser.parse_args()
    settings = {"embedding_model": args.embedding_model, "data_dir": ".cache"} if args.embedding_model else {}
    with service(**settings) as process, process.client() as client:
        if "locomo" in args.only:
            evidence(client, args.data)
        if "crosswoz" in args.only:
            chinese(client, args.data)
