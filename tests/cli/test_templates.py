"""Templates from files, and in exports."""

import json
import re
from pathlib import Path

import pytest

from tests.support.talk import user

(EXAMPLE,) = re.findall(r"```toml\n(.*?)```", (Path(__file__).parents[2] / "docs/templates.md").read_text(), re.S)


def test_a_file_is_applied_shown_and_restored(run, client, name, tmp_path):
    def apply(file, data):
        (tmp_path / file).write_bytes(data.encode())
        return json.loads(run("templates", "apply", name, tmp_path / file, "--json").stdout)["version"]

    assert apply("a.toml", EXAMPLE) == apply("windows.toml", "\ufeff" + EXAMPLE.replace("\n", "\r\n")) == 1
    assert client.session(name, template=name).check_reply("We guarantee it.").action == "block"
    assert apply("shown.json", run("templates", "show", name).stdout) == 1
    types = [{"key": "cabin", "description": "the class", "priority": "high"}, {"key": "seat", "description": "a seat"}]
    assert apply("b.json", json.dumps({"fact_types": types, "shares": {"recall": 5}, "state": {}})) == 2
    assert apply("shown.json", run("templates", "show", name).stdout) == 2
    assert client.get_session(name).check_reply("We guarantee it.").action == "allow"
    assert "version 3" in run("templates", "restore", name, 1).stderr
    assert run("templates", "show", name).stdout == run("templates", "show", name, "--version", 1).stdout
    assert run("templates", "history", name).stdout.count(name) == 3 and name in run("templates", "list").stdout


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ('{"sytem": "Hi"}', "'sytem' is not a setting"),
        ('{"system": "a", "system": "b"}', "given twice"),
        ('{"mode": 3}', "mode"),
        ('{"guards": [{"pattern": "a", "unles": "b"}]}', "unles"),
        ("system = 'Hi'", "not valid JSON"),
        ("[]", "must be an object"),
        ("\n", "is empty"),
    ],
)
def test_a_bad_file_is_refused_with_its_cause(refused, name, tmp_path, text, cause):
    (file := tmp_path / "bad.json").write_text(text)
    assert cause in refused("templates", "apply", name, file)
    assert "no template" in refused("templates", "show", name)


def test_an_export_keeps_its_template_or_else_the_settings_in_force(run, client, name):
    client.template(name, system="Shared.", max_input_tokens=2000, blocks={"a": "Rule A."})
    session = client.session(name, template=name, max_input_tokens=8000, blocks={"a": ""})
    session.append([user("Hello")])
    export, info = run("export", name).stdout, session.info()
    run("import", "-", "--session", f"{name}-same", input=export)
    same = client.get_session(f"{name}-same").info()
    assert (same.template, same.own_settings, same.settings) == (name, info.own_settings, info.settings)

    elsewhere = json.dumps(json.loads(export) | {"template": f"{name}-unknown"})
    assert "no template" in run("import", "-", "--session", f"{name}-alone", input=elsewhere).stderr
    alone = client.get_session(f"{name}-alone").info()
    assert (alone.template, alone.settings) == ("", info.settings)
