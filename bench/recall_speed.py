"""What a build with recall costs, in empty gRPC calls, in a database of a million messages."""

import time
from functools import partial
from itertools import cycle, islice
from statistics import median

import grpc
from grpc_health.v1 import health_pb2, health_pb2_grpc

from bench import datasets
from bench.common import arguments, new_id, service, table
from bench.speed import settle
from tests.support import stack

SIZES = (2000, 20_000)
FILLER = 1_000_000
COLUMNS_AFTER_THE_FIRST = """
SELECT attname FROM pg_attribute WHERE attrelid = to_regclass($1) AND attnum > 1 AND NOT attisdropped ORDER BY attnum
"""


def fill(server, model_id):
    """Copies one indexed session, rows and all, until the database holds a million messages."""
    ((pk, size),) = server.sql("SELECT pk, last_seq FROM keepline.sessions WHERE id = $1", model_id)
    server.sql(
        "INSERT INTO keepline.sessions (tenant, id, settings) SELECT 'filler', n, '{}' FROM generate_series(1, $1) n",
        FILLER // size,
    )
    for name in ("messages", "postings", "facts"):
        columns = ", ".join(f"t.{column}" for (column,) in server.sql(COLUMNS_AFTER_THE_FIRST, f"keepline.{name}"))
        copy = f"SELECT s.pk, {columns} FROM keepline.sessions s, keepline.{name} t"
        server.sql(f"INSERT INTO keepline.{name} {copy} WHERE s.tenant = 'filler' AND t.session_pk = $1", pk)


def milliseconds(work):
    started = time.perf_counter()
    outcome = work()
    return (time.perf_counter() - started) * 1000, outcome


def main(args):
    chats = list(datasets.locomo(args.data))
    log = [message for messages, _ in chats for message in messages]
    questions = [question for _, asked in chats for question, _, _ in asked]
    with service() as server, server.client() as client, grpc.insecure_channel(server.address) as channel:
        sessions = [client.session(new_id(), max_input_tokens=4000) for _ in SIZES]
        for session, size in zip(sessions, SIZES, strict=True):
            for batch in datasets.groups(islice(cycle(log), size), 5000):
                session.append(batch)
            session.consolidate()
        if args.filler:
            fill(server, sessions[-1].id)
        settle(server)
        (size,) = server.sql(
            "SELECT sum(pg_total_relation_size(oid))::float / (SELECT count(*) FROM keepline.messages) FROM pg_class "
            "WHERE relnamespace = 'keepline'::regnamespace AND relkind = 'r'"
        )
        table(["Disk, with indexes", "Bytes a message"], ["Messages, facts and the search index", f"{size[0]:,.0f}"])
        check, empty = health_pb2_grpc.HealthStub(channel).Check, []
        samples = [([], []) for _ in SIZES]
        with stack.Process(server.url, "--no-worker", cache_mb=0) as other, other.client() as uncached:
            for number, question in enumerate(questions):
                for session, (warm, cold) in zip(sessions, samples, strict=True):
                    handle = uncached.get_session(session.id) if number % 4 == 3 else session
                    empty += [milliseconds(partial(check, health_pb2.HealthCheckRequest()))[0] for _ in range(3)]
                    ms, context = milliseconds(partial(handle.build_context, [{"role": "user", "content": question}]))
                    if context.report.recalled_seqs:
                        (warm if handle is session else cold).append(ms)
                    session.append([{"role": "assistant", "content": "I believe that came up a while ago."}])
    unit = median(empty)
    rows = [
        [f"{size:,}", f"{unit:.2f} ms", *(f"{median(ms):.2f} ms, {median(ms) / unit:.1f} calls" for ms in both)]
        for size, both in zip(SIZES, samples, strict=True)
    ]
    table(["Messages", "Empty call", "Build with recall", "On a cold replica"], *rows)


if __name__ == "__main__":
    parser = arguments(__doc__)
    parser.add_argument("--no-filler", dest="filler", action="store_false", help="skip the million other messages")
    main(parser.parse_args())
