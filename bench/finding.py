"""Times finding a session by a value in its facts, among 1,000 sessions and among 100,000.

    python -m bench.finding

Each size has a database and a server of its own. The calls alternate between them, so both see the same machine.
"""

import argparse
import random
import statistics
import time
from contextlib import ExitStack

from bench.common import table
from tests.support import stack

SEED_ORDER, SEED_PHONE, SEED_EMAIL = "20240518001", "415-555-0134", "seed@example.org"
# Appending to each session would take most of the run, so one real session's facts are copied with other values.
COPY_SESSIONS = """
INSERT INTO keepline.sessions (tenant, id, user_id, settings)
SELECT 'default', 'ticket-' || n, md5(n::text), '{}' FROM generate_series(1, $1::int) n
"""
COPY_FACTS = """
INSERT INTO keepline.facts
SELECT (jsonb_populate_record(f, jsonb_build_object('session_pk', s.pk, 'value', CASE f.key
    WHEN 'order_number' THEN ($1::text[])[n] WHEN 'phone' THEN ($2::text[])[n] WHEN 'email' THEN ($3::text[])[n]
    ELSE f.value END))).*
FROM generate_series($4::int, $4::int + cardinality($1::text[]) - 1) number
CROSS JOIN LATERAL (SELECT number - $4::int + 1 AS n) place
JOIN keepline.sessions s ON (s.tenant, s.id) = ('default', 'ticket-' || number)
JOIN keepline.facts f ON f.session_pk = (SELECT pk FROM keepline.sessions WHERE (tenant, id) = ('default', 'seed'))
"""
BATCH = 2000


def order(n):
    """A date and that day's counter, so that the numbers have much in common."""
    day, counter = divmod(n, 300)
    return f"2024{day // 28 + 1:02}{day % 28 + 1:02}{counter:03}"


def phone(n):
    return f"415-{200 + n // 10_000}-{n % 10_000:04}"


def email(n):
    return f"buyer{n}@example.org"


# What is typed, and whether it should find session n.
QUERIES = {
    "Order number": (order, True),
    "Phone, typed otherwise": (lambda n: "+1" + phone(n).replace("-", ""), True),
    "Email": (lambda n: email(n).upper(), True),
    "An order number that nobody has": (lambda n: "1999" + order(n)[4:], False),
}


def fill(server, client, size):
    seed = client.session("seed")
    said = f"My order number is {SEED_ORDER}. My phone number is {SEED_PHONE}. My email is {SEED_EMAIL}."
    seed.append([{"role": "user", "content": said}])
    server.sql(COPY_SESSIONS, size)
    for first in range(1, size + 1, BATCH):
        numbers = range(first, min(first + BATCH, size + 1))
        server.sql(COPY_FACTS, *([make(n) for n in numbers] for make in (order, phone, email)), first)
    seed.delete()
    server.sql("VACUUM ANALYZE")


def seconds(client, n, query, exists):
    start = time.perf_counter()
    found = [session.id for session in client.sessions(query=query)]
    spent = time.perf_counter() - start
    assert found == [f"ticket-{n}"] * exists, (query, found)
    return spent


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--sizes", type=int, nargs=2, default=[1000, 100_000])
    parser.add_argument("--calls", type=int, default=300)
    options, rng = parser.parse_args(), random.Random(1)
    with ExitStack() as opened:
        postgres, clients, rows = opened.enter_context(stack.postgres()), [], []
        for size in options.sizes:
            server = opened.enter_context(stack.Process(opened.enter_context(stack.database(postgres)), "--no-worker"))
            clients.append(opened.enter_context(server.client()))
            fill(server, clients[-1], size)
        for name, (typed, exists) in QUERIES.items():
            times = [[], []]
            for _ in range(options.calls):
                for size, client, spent in zip(options.sizes, clients, times, strict=True):
                    n = rng.randint(1, size)
                    spent.append(seconds(client, n, typed(n), exists))
            few, many = (1000 * statistics.median(spent) for spent in times)
            rows.append([name, f"{few:.2f}", f"{many:.2f}", f"{many / few:.2f}"])
    table(["Median ms", *(f"{size:,} sessions" for size in options.sizes), "Ratio"], *rows)


if __name__ == "__main__":
    main()
