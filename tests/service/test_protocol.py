"""The service as a caller in another language, or an operator, meets it."""

import json
import os
import signal
import urllib.request
from concurrent.futures import ThreadPoolExecutor

import grpc
import psutil
import pytest
from google.protobuf import json_format
from grpc_health.v1 import health_pb2, health_pb2_grpc
from grpc_reflection.v1alpha.proto_reflection_descriptor_database import ProtoReflectionDescriptorDatabase
from opentelemetry.proto.collector.trace.v1 import trace_service_pb2, trace_service_pb2_grpc

from keepline import KeeplineError
from keepline.v1 import memory_pb2 as pb
from keepline.v1.memory_pb2_grpc import MemoryServiceStub
from tests.support import stack
from tests.support.stack import eventually
from tests.support.talk import TOOLS, user

TYPED = [
    {"role": "ROLE_USER", "parts": [{"text": "Look"}, {"image": {"url": "https://example.com/a.png"}}], "name": "ada"},
    {"role": "ROLE_ASSISTANT", "toolCalls": [{"id": "c", "name": "lookup", "arguments": "{}"}]},
    {"role": "ROLE_TOOL", "content": "ok", "toolCallId": "c"},
]


@pytest.fixture
def stub(server):
    with grpc.insecure_channel(server.address) as channel:
        yield MemoryServiceStub(channel)


def test_typed_messages_go_in_and_come_out(stub, client, name):
    own = {"id": "m1", "createdAt": "2024-05-18T01:02:03Z", "pin": False, "extraJson": '{"metadata":{"a":1}}'}
    sent = [json_format.ParseDict(message, pb.Message()) for message in (TYPED[0] | own, *TYPED[1:])]
    stub.OpenSession(pb.OpenSessionRequest(session_id=name, settings={"tools_json": json.dumps(TOOLS)}))
    built = stub.BuildContext(pb.BuildContextRequest(session_id=name, append={"messages": sent}))
    assert [json_format.MessageToDict(message) for message in built.messages[1:]] == TYPED
    assert json.loads(built.tools_json) == TOOLS
    assert [m.message for m in stub.ListMessages(pb.ListMessagesRequest(session_id=name)).messages] == sent


def test_other_forms_can_be_listed_as_typed_messages(stub, client, name):
    client.session(name).append(
        [
            {"type": "function_call", "call_id": "c", "name": "lookup", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c", "output": "ok"},
            user([{"type": "tool_result", "tool_use_id": "c", "content": "ok"}]),
        ]
    )
    listed = stub.ListMessages(pb.ListMessagesRequest(session_id=name)).messages
    assert [json_format.MessageToDict(stored.message) for stored in listed] == [TYPED[1], TYPED[2], TYPED[2]]


def test_search_pages_and_a_bad_token_is_refused(stub, client, name):
    client.session(name).append([user(f"heron {n}") for n in range(5)])
    request, seqs = pb.SearchMessagesRequest(session_id=name, query="heron", page_size=2), []
    while not seqs or request.page_token:
        page = stub.SearchMessages(request)
        seqs += [hit.seq for hit in page.hits]
        request.page_token = page.next_page_token
    assert seqs == [5, 4, 3, 2, 1]
    with pytest.raises(grpc.RpcError, match="page_token"):
        stub.ListFacts(pb.ListFactsRequest(session_id=name, page_token="nonsense"))


def test_reflection_describes_the_service(server):
    with grpc.insecure_channel(server.address) as channel:
        described = ProtoReflectionDescriptorDatabase(channel)
        assert "keepline.v1.MemoryService" in described.get_services()
        assert described.FindFileContainingSymbol("keepline.v1.MemoryService").service[0].method


def test_a_taken_port_is_an_error(server):
    refused = stack.keepline("serve", "--port", server.address.rpartition(":")[2], "--http-port", 0, url=server.url)
    assert refused.returncode == 1 and "the port is in use" in refused.stderr


@pytest.mark.slow
def test_it_recovers_from_a_postgres_crash_and_health_follows(tmp_path):
    with stack.Process(None, "--data-dir", tmp_path / "my data") as server, server.client() as client:
        session = client.session("s")
        session.append([user("Order number 11110001.")])
        health = health_pb2_grpc.HealthStub(channel := grpc.insecure_channel(server.address))

        def serving():
            return health.Check(health_pb2.HealthCheckRequest()).status == health_pb2.HealthCheckResponse.SERVING

        (pid_file,) = tmp_path.rglob("postmaster.pid")
        postgres = psutil.Process(int(pid_file.read_text().split()[0]))
        postgres.suspend()
        for child in postgres.children():
            child.kill()
        eventually(lambda: not serving())
        os.kill(postgres.pid, signal.SIGKILL)
        eventually(serving)
        assert session.append([user("Still here")]).first_seq == 2
        query = "SELECT value, quote, origin_turn FROM keepline.session_facts"
        shown = stack.keepline("psql", "--data-dir", tmp_path / "my data", "-At", "-c", query)
        assert shown.stdout == "11110001|Order number 11110001.|1\n"
        channel.close()
    assert not pid_file.exists()


@pytest.mark.slow
def test_several_processes_share_the_port_and_stop_together(server):
    with stack.Process(server.url, "--no-worker", "--processes", 2) as several:
        eventually(lambda: several.log.count('"ready"') == 2, 60)
        children = psutil.Process(several.process.pid).children()
        for _ in range(8):
            with several.client() as client:
                assert client.delete_user("nobody") == 0
    assert several.log.count('"stopping"') == 2 and not psutil.wait_procs(children, 10)[1]


def test_logs_metrics_and_traces_hold_no_text(server, name):
    spans = []

    class Collector(trace_service_pb2_grpc.TraceServiceServicer):
        def Export(self, request, context):
            spans.append(str(request))
            return trace_service_pb2.ExportTraceServiceResponse()

    collector = grpc.server(ThreadPoolExecutor(1))
    trace_service_pb2_grpc.add_TraceServiceServicer_to_server(Collector(), collector)
    endpoint = f"http://127.0.0.1:{collector.add_insecure_port('127.0.0.1:0')}"
    collector.start()

    with stack.Process(server.url, otlp_endpoint=endpoint, log_level="debug") as traced, traced.client() as client:
        session = client.session(name)
        session.build_context(append=[user("pangolin")])
        with pytest.raises(KeeplineError):
            client.session(name, guards=[{"pattern": "(pangolin"}])

        def scrape():
            with urllib.request.urlopen(f"{traced.http}/metrics") as page:
                text = page.read().decode()
            return "keepline_builds_total 1.0" in text and text

        metrics = eventually(scrape)
    collector.stop(None)
    assert 'keepline_call_errors_total{method="OpenSession",reason="INVALID_ARGUMENT"} 1.0' in metrics
    assert "MemoryService/BuildContext" in str(spans) and "INVALID_ARGUMENT" in str(spans)
    assert not any(word in metrics + traced.log + str(spans) for word in ("pangolin", name))
