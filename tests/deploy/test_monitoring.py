"""The alerts and the dashboard, against what a running server really serves."""

import json
import re
import shutil
import subprocess
from pathlib import Path

import pytest
import yaml

from keepline import BudgetError, KeeplineError
from keepline.v1 import memory_pb2 as pb
from tests.deploy.scraping import scrape
from tests.support import stack
from tests.support.model import Model, claim, extraction, prompt

ROOT = Path(__file__).parents[2]
DEPLOY = ROOT / "deploy"
RULES = yaml.safe_load((DEPLOY / "alerts.yml").read_text())["groups"][0]["rules"]
ALERTS = [rule for rule in RULES if "alert" in rule]
QUERIES = {alert["alert"]: alert["annotations"]["query"] for alert in ALERTS}
TARGETS = [t for panel in json.loads((DEPLOY / "dashboard.json").read_text())["panels"] for t in panel["targets"]]
EXPRESSIONS = [one["expr"] for one in RULES + TARGETS]


def user(text):
    return [{"role": "user", "content": text}]


def half_true(request):
    said = prompt(request)["messages"][0]
    if "unlucky" in said["text"]:
        return 500, {}
    return extraction(claim(said["seq"], said["text"][:20]), claim(said["seq"], "Nobody said this."))


@pytest.fixture(scope="module")
def troubled(postgres):
    """A server with one session in each kind of trouble, named after it."""
    with (
        stack.database(postgres) as url,
        Model(half_true) as model,
        stack.Process(url, "--no-worker", extractor_model="m", extractor_base_url=model.url) as server,
        server.client() as client,
    ):
        client.session("healthy").build_context(user("Hello."))
        client.session("pressed", system="Be kind. " * 200, max_input_tokens=800).build_context(user("Hello."))
        with pytest.raises(BudgetError):
            client.session("refused", max_input_tokens=300).build_context(user("word " * 1000))
        chatter = [{"role": role, "content": "Nice weather today."} for role in ("user", "assistant") * 100]
        client.session("uncovered", max_input_tokens=500).build_context(chatter + user("Hello."))
        client.session("blocked", guards=[{"pattern": "free"}]).check_reply("It is free.")
        client.session("lied to").append(user("I want to return a kettle."))
        client.get_session("lied to").consolidate()
        client.session("failing").append(user("An unlucky message."))
        with pytest.raises(KeeplineError):
            client.get_session("failing").consolidate()
        stack.eventually(lambda: len(server.sql("SELECT 1 FROM keepline.session_overview WHERE budget > 0")) == 3)
        yield server


@pytest.mark.slow
def test_every_metric_and_label_in_use_is_served(troubled):
    served = {}
    for sample in scrape(troubled):
        served.setdefault(sample.name, set()).update(sample.labels.items())
    # These have no series until they happen, and some cannot be provoked from outside.
    reasons = {("reason", name.removeprefix("ERROR_REASON_")) for name, _ in pb.ErrorReason.items()}
    served["keepline_call_errors_total"] |= reasons
    for rule in RULES:
        if "record" in rule:
            served[rule["record"]] = served[re.search(r"keepline_\w+", rule["expr"])[0]]

    for expression in EXPRESSIONS:
        labels = {"job", "instance"}
        for name, matchers in re.findall(r"(keepline[_:][\w:]+)(?:\{(.*?)\})?", expression):
            assert name in served, expression
            labels |= {label for label, _ in served[name]}
            for label, values in re.findall(r'(\w+)(?:=|!=|=~)"(.*?)"', matchers):
                assert {(label, value) for value in values.split("|")} <= served[name], expression
        for grouping in re.findall(r"by \((.*?)\)", expression):
            assert set(grouping.split(", ")) <= labels, expression


@pytest.mark.slow
def test_each_alerts_query_finds_its_sessions(troubled):
    found = {alert: [row["session_id"] for row in troubled.sql(query)] for alert, query in QUERIES.items()}
    assert all(found.values())
    assert found["KeeplineBudgetPressure"] == ["pressed"]
    assert found["KeeplineBudgetRefusals"] == ["refused"]
    assert found["KeeplineUncoveredMessages"] == ["uncovered"]
    assert found["KeeplineWorkerLag"][0] == "uncovered"
    assert found["KeeplineWorkerFailures"] == ["failing"]
    assert found["KeeplineRefusedQuotes"] == ["lied to"]
    assert found["KeeplineBlockedReplies"] == ["blocked"]


@pytest.mark.slow
def test_budget_pressure_is_critical_before_a_long_standing_customer_loses_an_order_number(database):
    critical = next(
        a for a in ALERTS if (a["alert"], a["labels"]["severity"]) == ("KeeplineBudgetPressure", "critical")
    )
    threshold = re.search(r'le="(.*?)"', critical["expr"])[1]
    with stack.Process(database) as server, server.client() as client:
        session, numbers = client.session("regular", system="Be helpful.", max_input_tokens=4000), []
        for turn in range(1000):
            numbers.append(str(20240518001 + 7919 * turn))
            context = session.build_context(user(f"My order number is {numbers[-1]}. The box was worn, the lid loose."))
            shown = json.dumps(context.messages)
            if not all(number in shown for number in numbers):
                break
            session.append([{"role": "assistant", "content": "That sounds annoying. Is the thing inside all right?"}])
        else:
            pytest.fail("the facts never outgrew the budget")

        def builds_up_to(bound):
            return next(
                sample.value
                for sample in scrape(server)
                if (sample.name, sample.labels) == ("keepline_budget_pressure_bucket", {"le": bound})
            )

        stack.eventually(lambda: builds_up_to("+Inf") == len(numbers))
        assert len(numbers) - builds_up_to(threshold) >= 10


def test_each_alert_has_both_levels_and_a_case_in_which_it_fires():
    levels = {(alert["alert"], alert["labels"]["severity"]) for alert in ALERTS}
    assert levels == {(name, level) for name in QUERIES for level in ("warning", "critical")}
    assert levels == set(re.findall(r'alertname="(\w+)", severity="(\w+)"', (DEPLOY / "alerts_test.yml").read_text()))


def promtool(*args):
    program = shutil.which("promtool")
    assert program, "run this through tests/deploy/with-tools.sh"
    result = subprocess.run([program, *args], capture_output=True, text=True, timeout=100)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.mark.slow
def test_the_alerts_fire_when_they_should():
    promtool("check", "config", DEPLOY / "prometheus.yml")
    promtool("test", "rules", DEPLOY / "alerts_test.yml")


@pytest.mark.slow
def test_the_dashboards_queries_are_valid(tmp_path):
    rules = [
        {"record": f"panel{number}", "expr": target["expr"].replace("$__rate_interval", "5m")}
        for number, target in enumerate(TARGETS)
    ]
    (tmp_path / "rules.yml").write_text(json.dumps({"groups": [{"name": "dashboard", "rules": rules}]}))
    promtool("check", "rules", tmp_path / "rules.yml")
