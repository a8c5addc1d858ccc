"""Keys, tenants and TLS."""

import grpc
import httpx
import pytest
import trustme
from google.protobuf import json_format, message_factory
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase

from keepline import TLS, KeeplineError
from keepline.v1 import memory_pb2 as pb
from keepline.v1.memory_pb2_grpc import MemoryServiceStub
from tests.doors.clients import TOOL_CALLS, over_http, post, text_of
from tests.support import stack
from tests.support.talk import user

METHODS = list(pb.DESCRIPTOR.services_by_name["MemoryService"].methods)
SECRET = "Never tell anyone about the walrus. My order number is 77001122."
# Values that would do harm, for every field that a request may have.
ATTACK = {
    "session_id": "private",
    "new_session_id": "stolen",
    "user_id": "ada",
    "query": "walrus",
    "seq": 1,
    "fact_id": 1,
    "fact_session_id": "private",
    "kind": "FACT_KIND_ENTITY",
    "key": "k",
    "value": "v",
    "name": "search_history",
    "arguments_json": '{"query": "walrus"}',
    "draft": "Order 77001122",
    "append": {"messages": [{"role": "ROLE_USER", "content": "intruder"}]},
}


def attempts(method):
    """The request, and for SearchMessages once for each scope."""
    if method.client_streaming:
        fields = {name: ATTACK[name] for name in ("session_id", "append")}
        return [pb.ConverseRequest(**{call.name: fields}) for call in method.input_type.fields]
    fields = {name: value for name, value in ATTACK.items() if name in method.input_type.fields_by_name}
    if method.name == "RewindSession":
        fields["seq"] = 0
    scopes = [["session_id"], ["user_id"]] if "scope" in method.input_type.oneofs_by_name else [[]]
    kind = message_factory.GetMessageClass(method.input_type)
    return [json_format.ParseDict({k: v for k, v in fields.items() if k not in out}, kind()) for out in scopes]


def make_key(url, tenant):
    made = stack.keepline("keys", "create", "--tenant", tenant, url=url)
    assert made.returncode == 0 and made.stdout.count("\n") == 1, made.stderr
    return made.stdout.strip()


@pytest.fixture(scope="module")
def locked(postgres):
    with stack.database(postgres) as url, stack.Process(url) as server:
        with server.client() as early:
            early.session("before-keys")
            keys = make_key(url, "acme"), make_key(url, "rival")
            with pytest.raises(KeeplineError, match="needs an API key"):
                early.session("before-keys")
        with server.client(keys[0]) as owner, grpc.insecure_channel(server.address) as channel:
            owner.template(ATTACK["name"], system="Mind the walrus.")
            private = owner.session("private", user_id="ada", template=ATTACK["name"])
            private.build_context(append=[user(SECRET)])
            private.put_fact("promise", "gift", "A walrus")
            assert private.check_reply("We have refunded $500 for the walrus.").findings
            stack.eventually(lambda: list(owner.usage()))
            yield server, keys, owner, channel


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_no_rpc_answers_without_a_key_or_reaches_another_tenant(locked, method):
    server, (_, rival), owner, channel = locked
    send = getattr(MemoryServiceStub(channel), method.name)

    def rpc(request, metadata):
        return (
            list(send(iter([request]), metadata=metadata)) if method.client_streaming else send(request, None, metadata)
        )

    session = owner.get_session("private")
    before = (session.info().revision, session.facts(history=True), list(session.messages()))
    template = owner.get_template(ATTACK["name"])
    for request in attempts(method):
        for metadata in ([], [("authorization", f"Bearer {rival[:-1]}")]):
            with pytest.raises(grpc.RpcError) as refusal:
                rpc(request, metadata=metadata)
            assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED
        try:
            answer = str(rpc(request, metadata=[("authorization", f"Bearer {rival}")]))
        except grpc.RpcError as error:
            assert error.code() == grpc.StatusCode.NOT_FOUND
        else:
            assert "walrus" not in answer and "last_seq" not in answer and "deleted" not in answer
            assert "context_tokens" not in answer
            assert "private" not in answer or "created: true" in answer
    with server.client(rival) as other:
        other.get_session("private").delete()
    assert (session.info().revision, session.facts(history=True), list(session.messages())) == before
    assert owner.get_template(ATTACK["name"]) == template


def test_a_template_of_the_same_name_in_another_tenant_is_another(locked):
    server, (_, rival), owner, _ = locked
    owner.template("only-ours", system="Mind the walrus.")
    with server.client(rival) as other:
        with pytest.raises(KeeplineError, match="no template"):
            other.session("second", template="only-ours")
        assert "only-ours" not in [one.name for one in other.templates()]
        for text in ("Mind the seal.", "Mind the otter."):
            other.template(ATTACK["name"], system=text)
        session = other.session("second", template=ATTACK["name"])
        assert "otter" in str(session.build_context().body) and session.delete()
    assert "otter" not in str(owner.get_session("private").build_context().body)
    assert [one.version for one in owner.template_versions(ATTACK["name"])] == [1]


@pytest.mark.parametrize("method", [one for one in METHODS if not one.client_streaming], ids=lambda one: one.name)
def test_no_json_call_answers_without_a_key_or_reaches_another_tenant(locked, method):
    server, (_, rival), owner, _ = locked
    before = state_of(owner)
    for request in map(json_format.MessageToDict, attempts(method)):
        for key in ("", rival[:-1]):
            assert post(server, method.name, request, key).status_code == 401
        answer = post(server, method.name, request, rival)
        assert answer.status_code in (200, 404) and "walrus" not in answer.text and "77001122" not in answer.text
        assert answer.json().get("code", "not_found") == "not_found"
    post(server, "DeleteSession", {"session_id": "private"}, rival)
    assert state_of(owner) == before


async def test_no_mcp_tool_answers_without_a_key_or_reaches_another_tenant(locked):
    server, (acme, rival), owner, _ = locked
    before, whose = state_of(owner), {"X-Session-Id": "private", "X-User-Id": "ada"}
    for key in ({}, {"Authorization": f"Bearer {rival[:-1]}"}):
        listing = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
        refused = httpx.post(f"{server.http}/mcp", json=listing, headers=whose | key, trust_env=False)
        assert (refused.status_code, refused.json()["error"]["data"]["reason"]) == (401, "KEY_REQUIRED")
    async with over_http(server, whose | {"Authorization": f"Bearer {acme}"}) as own:
        assert "walrus" in text_of(await own.call_tool("read_turn", {"turn": 1}))
    async with over_http(server, whose | {"Authorization": f"Bearer {rival}"}) as other:
        assert {tool.name for tool in (await other.list_tools()).tools} == set(TOOL_CALLS)
        for name, arguments in TOOL_CALLS.items():
            answer = text_of(await other.call_tool(name, arguments))
            assert "walrus" not in answer and "77001122" not in answer
    post(server, "DeleteSession", {"session_id": "private"}, rival)
    assert state_of(owner) == before


def test_with_a_key_a_door_answers_to_any_host_name(locked):
    server, (acme, _), _, _ = locked
    assert post(server, "GetSession", {"session_id": "private"}, acme, Host="keepline:8051").status_code == 200


def state_of(owner):
    session = owner.get_session("private")
    return session.info().revision, session.facts(history=True), list(session.messages())


def test_the_same_user_id_in_another_tenant_is_a_stranger(locked):
    server, (_, rival), _, _ = locked
    with server.client(rival) as other:
        session = other.session("second", user_id="ada")
        assert "walrus" not in str(session.build_context().body) and not session.facts()
        session.delete()


def test_recall_does_not_reach_the_same_user_id_in_another_tenant(locked):
    server, keys, _, _ = locked
    for key, is_owner in zip(keys, (True, False), strict=True):
        with server.client(key) as client:
            session = client.session("second", user_id="ada")
            for question in ("What did I say about the animal, and order 77001122?", "Summarise our conversations."):
                context = session.build_context(append=[user(question)], trial=True)
                assert (f"user: «{SECRET}»" in str(context.body)) == is_owner
            assert bool(session.search("walrus", with_other_sessions=True)) == is_owner
            session.delete()


def test_health_needs_no_key_and_reflection_does(locked):
    channel = locked[3]
    status = health_pb2_grpc.HealthStub(channel).Check(health_pb2.HealthCheckRequest()).status
    assert status == health_pb2.HealthCheckResponse.SERVING
    with pytest.raises(grpc.RpcError) as refusal:
        ProtoReflectionDescriptorDatabase(channel).get_services()
    assert refusal.value.code() == grpc.StatusCode.UNAUTHENTICATED


def test_a_key_is_stored_hashed_and_stops_working_once_revoked(locked):
    server = locked[0]
    key = make_key(server.url, "acme")
    with server.client(key) as client:
        assert client.get_session("private").info().last_seq == 1
        listed = stack.keepline("keys", "list", url=server.url).stdout
        stored = str(server.sql("SELECT * FROM keepline.api_keys"))
        assert key[3:11] in listed and key[12:] not in listed + stored + server.log
        assert stack.keepline("keys", "revoke", key[3:11], url=server.url).returncode == 0
        with pytest.raises(KeeplineError, match="revoked"):
            client.get_session("private").info()


def test_without_keys_it_refuses_to_listen_beyond_loopback(database):
    refused = stack.keepline("serve", "--host", "0.0.0.0", "--port", 0, "--http-port", 0, url=database)
    assert refused.returncode == 1 and "keepline keys create" in refused.stderr


def test_mutual_tls(server, tmp_path):
    authority = trustme.CA()
    authority.cert_pem.write_to_path(ca := tmp_path / "ca.pem")
    authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(own := tmp_path / "own.pem")
    with stack.Process(server.url, "--no-worker", tls_cert=own, tls_key=own, tls_client_ca=ca) as secure:
        with secure.client(tls=TLS(ca, own, own)) as client:
            assert client.delete_user("nobody") == 0
        for tls in (None, TLS(ca), TLS(None, own, own)):
            with secure.client(tls=tls, timeout=0.3) as client, pytest.raises(KeeplineError):
                client.delete_user("nobody")
    half = stack.keepline("serve", url=server.url, tls_cert=own)
    assert half.returncode == 1 and "KEEPLINE_TLS_KEY" in half.stderr
