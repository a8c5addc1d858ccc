"""Replays tau-bench's runs, and counts the builds that the inspector shows exactly as they were returned.

    python -m bench.what_was_sent --data DIR

The runs of one task are one user's sessions, so later ones quote earlier ones.
"""

import json

import httpx

from bench import common, datasets
from tests.web import replaying

PROFILES = ("openai", "anthropic", "openai-responses", "gemini", "deepseek", "mistral")
STORED = """SELECT (SELECT sum(pg_column_size(b.*)) FROM keepline.builds b)
                 + (SELECT sum(pg_column_size(data) + pg_column_size(digest)) FROM keepline.build_parts),
                   (SELECT count(*) FROM keepline.builds WHERE quotes <> '{}')"""


def main():
    parser = common.arguments(__doc__)
    parser.add_argument("--budget", type=int, default=3000)
    arguments = parser.parse_args()
    with (
        common.service() as server,
        server.client() as client,
        httpx.Client(base_url=server.http, trust_env=False, timeout=30) as http,
    ):
        replayed = []
        for number, run in enumerate(datasets.tau_runs(arguments.data)):
            system, *messages = run["traj"]
            session = client.session(
                common.new_id(),
                user_id=f"task-{run['task_id']}",
                system=system["content"],
                max_input_tokens=arguments.budget,
                profile=PROFILES[number % len(PROFILES)],
            )
            replayed.append((session, replaying.replay(session, messages)))
        exact = sum(
            replaying.is_shown_exactly(http, address, context)
            for session, contexts in replayed
            for address, context in zip(replaying.addresses(server, session, len(contexts)), contexts, strict=True)
        )
        ((stored, quoting),) = server.sql(STORED)
    contexts = [context for _, some in replayed for context in some]
    cut = sum(bool(context.report.omissions) for context in contexts)
    sent = sum(len(json.dumps(context.body, ensure_ascii=False).encode()) for context in contexts)
    common.table(
        ["Runs", "Builds", "With omissions", "Quoting another session", "Shown exactly", "Bytes sent", "Bytes stored"],
        [len(replayed), len(contexts), cut, quoting, exact, sent // len(contexts), stored // len(contexts)],
    )


if __name__ == "__main__":
    main()
