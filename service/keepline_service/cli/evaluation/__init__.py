"""`keepline eval-extractor`: scores the configured extractor on a few labelled conversations."""

from typing import TYPE_CHECKING

import typer

from keepline_service.cli.options import AsJson
from keepline_service.cli.terminal import CommandError, Screen, print_json, progress

if TYPE_CHECKING:
    from keepline_service.cli.evaluation.scoring import Report

app = typer.Typer()


@app.command("eval-extractor")
def eval_extractor(as_json: AsJson = False) -> None:
    """Score the model in KEEPLINE_EXTRACTOR_MODEL on 12 short conversations. Needs no server or database."""
    # Imported here, so that the other commands start quickly.
    import asyncio

    from keepline_service import config
    from keepline_service.cli.evaluation import scoring
    from keepline_service.llm.failures import OutageError

    settings = config.load()
    if not settings.extractor_model:
        raise CommandError("there is no extractor to score; set KEEPLINE_EXTRACTOR_MODEL, and its URL or API key")
    conversations = scoring.conversations()
    try:
        with progress("Asking the model", len(conversations)) as advance:
            report = asyncio.run(scoring.evaluate(settings, conversations, advance))
    except OutageError as error:
        hint = "; raise KEEPLINE_EXTRACTOR_TIMEOUT" if error.slow else ""
        raise CommandError(f"the extractor failed: {error}{hint}") from None
    if as_json:
        print_json(report)
    else:
        _show(report)


def _show(report: "Report") -> None:
    screen, total, usage = Screen(), report.total, report.usage
    screen.table(
        ("conversation", "found", "corrections", "wrong", "refused", "problems"),
        [
            (name, str(one.found), str(one.corrections), one.wrong, one.refused.total(), "; ".join(one.problems))
            for name, one in report.conversations.items()
        ],
    )
    reasons = ", ".join(f"{reason} {count}" for reason, count in total.refused.most_common())
    screen.heading(report.model)
    rows = [
        ("Facts found", str(total.found)),
        ("Corrections made", str(total.corrections)),
        ("Wrongly stored or ended", str(total.wrong)),
        ("Stored, with no label", str(total.unlabelled)),
        ("Refused", f"{total.refused.total()} of {total.proposed} proposed" + (reasons and f": {reasons}")),
        ("Unusable replies", f"{total.bad_replies} of {len(report.conversations)}"),
        ("Tokens", f"{usage.input_tokens:,} in and {usage.output_tokens:,} out, in {usage.calls} calls"),
    ]
    screen.table((), rows)
