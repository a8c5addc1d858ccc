"""HTTP/JSON, and what keeps a web page away from every door."""

import json
import re
import subprocess
from base64 import b64decode
from pathlib import Path

import httpx
import pytest
from google.rpc.error_details_pb2 import ErrorInfo

from keepline.v1 import memory_pb2 as pb
from tests.doors.clients import post
from tests.support.talk import user


def test_the_docs_curl_commands_play_a_turn(server, client):
    page = (Path(__file__).parents[2] / "docs/http.md").read_text()
    script = "".join(re.findall(r"^```sh\n(.*?)^```", page, re.M | re.S)).replace("http://127.0.0.1:8051", server.http)
    output = subprocess.run(["bash", "-ec", script], capture_output=True, text=True, check=True).stdout
    assert "Be brief." in output and '"value":"20240518001"' in output and '"code"' not in output
    session = client.get_session("ticket-7")
    assert [message.to_dict()["role"] for message in session.messages()] == ["user", "assistant"]
    session.delete()


def test_json_and_protobuf_get_the_context_that_grpc_gets(server, client, name):
    context = client.session(name, system="Be brief.").build_context([user("订单号 20240518001 😀")])
    answer = post(server, "BuildContext", {"sessionId": name, "encoding": "ENCODING_JSON"}).json()
    assert (json.loads(answer["bodyJson"]), answer["inputTokens"]) == (context.body, context.input_tokens)
    request = pb.BuildContextRequest(session_id=name, encoding=pb.ENCODING_JSON).SerializeToString()
    binary = post(server, "BuildContext", request, Content_Type="application/proto").content
    assert pb.BuildContextResponse.FromString(binary).body_json == answer["bodyJson"]


def test_an_error_has_its_code_reason_and_numbers(server, client, name):
    client.session(name, max_input_tokens=300)
    append = {"messages": [{"role": "ROLE_USER", "content": "word " * 900}]}
    answer = post(server, "BuildContext", {"session_id": name, "append": append, "mode": "MODE_FULL"})
    assert (answer.status_code, answer.json()["code"]) == (400, "failed_precondition")
    (detail,) = answer.json()["details"]
    info = ErrorInfo.FromString(b64decode(detail["value"] + "=="))
    assert (info.reason, info.metadata["budget"]) == ("BUDGET_EXCEEDED", "300")
    assert detail["debug"]["reason"] == info.reason


@pytest.mark.parametrize(
    ("body", "cause"),
    [
        (b'{"sesion_id": "a"}', "sesion_id"),
        (b'{"session_id": 7}', "session_id"),
        (b'{"session_id": "a", "append": {"messages": [{"role": "king"}]}}', "king"),
        (b'{"session_id": "a", "max_input_tokens": 1e99}', "max_input_tokens"),
        (b'{"session_id": "a", "append": 3}', "BuildContextRequest"),
        (b'{"session_id": "\\ud800"}', "JSON"),
        (b'{"session_id": "\xff"}', "JSON"),
        (b"[]", "Expected `object`"),
        (b'{"a":' * 5000, "JSON"),
        (b"", "session_id is required"),
    ],
    ids=lambda value: value[:30],
)
def test_a_bad_body_is_told_its_fault(server, body, cause):
    answer = post(server, "BuildContext", body)
    assert (answer.status_code, answer.json()["code"]) == (400, "invalid_argument")
    assert cause in answer.json()["message"]


def test_an_unknown_method_lists_the_known_ones(server):
    answer = post(server, "Converse", {})
    assert answer.status_code == 404 and "BuildContext" in answer.json()["message"]


@pytest.mark.parametrize("path", ["/keepline.v1.MemoryService/OpenSession", "/mcp"])
@pytest.mark.parametrize(
    ("headers", "status"),
    [
        ({"Origin": "https://elsewhere.invalid"}, 403),
        ({"Origin": "http://127.0.0.1:1"}, 403),
        ({"Origin": "null"}, 403),
        ({"Sec-Fetch-Site": "cross-site"}, 403),
        ({"Host": "rebound.invalid", "Origin": "http://rebound.invalid"}, 403),
        ({"Content-Type": "text/plain;application/json"}, 415),
        ({"Content-Type": "application/x-www-form-urlencoded"}, 415),
        ({"Content-Type": ""}, 415),
    ],
    ids=str,
)
def test_a_web_page_cannot_call_a_server_with_no_keys(server, client, name, path, headers, status):
    headers = {"X-Session-Id": name} | headers
    with httpx.Client(base_url=server.http, headers=headers, trust_env=False, verify=False) as page:
        assert page.post(path, json={"session_id": name}).status_code == status
        assert "access-control-allow-origin" not in page.options(path).headers
    assert not list(client.sessions(query=name))
