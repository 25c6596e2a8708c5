"""Eager growth, the queue, rejection and shrinking, as a client and `top -H` see them."""
import random
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from both_halves import descriptors
from harness import SANITIZED, answered, pool, wait_until


def test_threads_are_started_before_anything_queues(serve):
    server = serve(pool(MinSpareThreads=1, MaxThreads=10, MaxQueueSize=5))
    wait_until(lambda: server.threads("default-") == ["default-1"])
    clients = server.hold(8)
    server.gate.wait(8)
    assert len(server.threads("default-")) == 8
    server.gate.release()
    assert [client.response().status for client in clients] == [200] * 8


def test_of_twenty_ten_run_five_wait_and_five_are_refused(serve):
    server = serve(pool(MinSpareThreads=1, MaxThreads=10, MaxQueueSize=5))
    refused, admitted = answered(server.hold(20), 5)
    server.gate.wait(10)
    assert (len(refused), server.gate.count(), len(server.threads("default-"))) == (5, 10, 10)
    for client in refused:
        response = client.response()
        assert (response.status, response.headers["retry-after"]) == (503, "1")
    server.gate.release(15)
    assert [client.response().status for client in admitted] == [200] * 15
    server.expect_log(r'executor "default" is full, with 10 running .* and 5 waiting')
    assert refused[0].request("/").status == 200, "a 503 keeps the connection"


def test_requests_that_arrive_as_workers_retire_are_not_stranded(serve):
    server = serve(pool(MinSpareThreads=1, MaxThreads=4, MaxIdleTime="20ms"))
    [held] = server.hold(1)
    server.gate.wait()
    client, pauses = server.connect(), random.Random(1)
    for _ in range(100):
        time.sleep(pauses.uniform(0.018, 0.027))
        assert client.request("/").status == 200
    assert not held.has_news()


def test_a_trickle_does_not_keep_a_burst_of_threads_alive(serve):
    server = serve(pool(MinSpareThreads=2, MaxThreads=100, MaxIdleTime="1s"))
    clients = server.hold(50)
    server.gate.wait(50)
    assert len(server.threads("default-")) == 50
    server.gate.release()
    assert all(client.response().status == 200 for client in clients)
    wait_until(lambda: clients[0].request("/") and len(server.threads("default-")) == 2)
    server.wait_for(threads=2, largest=50)


def test_as_many_clients_as_threads_never_meet_a_503(serve):
    server = serve(pool(MinSpareThreads=1, MaxThreads=10, MaxQueueSize=0))

    def again_and_again(client):
        return {client.request("/").status for _ in range(1000)}

    with ThreadPoolExecutor(10) as threads:
        statuses = threads.map(again_and_again, [server.connect() for _ in range(10)])
        assert set().union(*statuses) == {200}


def test_a_cold_pool_takes_a_burst_of_its_whole_size(serve):
    server = serve(pool(MinSpareThreads=0, MaxThreads=40, MaxQueueSize=1))
    clients = server.hold(40)
    server.gate.wait(40)
    server.gate.release()
    assert [client.response().status for client in clients] == [200] * 40


def test_overload_with_clients_that_hang_up_leaves_nothing_behind(serve):
    server = serve(pool(MinSpareThreads=1, MaxThreads=2, MaxQueueSize=4))
    at_rest = len(descriptors(server))
    statuses = []
    for _ in range(10):
        clients = server.hold(30, "/sleep?ms=5")
        for index, client in enumerate(clients[::3]):
            client.reset() if index % 2 else client.close()
        for client in clients[1::3] + clients[2::3]:
            with client:
                statuses.append(client.response().status)
    assert set(statuses) == {200, 503}
    wait_until(lambda: len(descriptors(server)) == at_rest)
    server.wait_for(active=0, queued=0, offering=0)
    assert server.status()["connections"]["open"] == 0
    refused, _ = answered(server.hold(7), 1)
    assert (len(server.gate.wait(2)), len(refused)) == (2, 1), "every place is free again"


def test_slow_clients_hold_no_worker(serve):
    server = serve(pool(MaxThreads=2))
    for _ in range(5):
        server.connect()
        server.connect().send(b"GET / HTTP/1.1\r\nHo")
        server.connect().send(b"POST /echo HTTP/1.1\r\nHost: a\r\nContent-Length: 9\r\n\r\nhalf")
        unread = server.connect(receive_buffer=4096).start("/bytes?size=8000000")
        wait_until(unread.has_news)
    server.hold(2)
    server.gate.wait(2)


@pytest.mark.skipif(SANITIZED, reason="a sanitizer needs terabytes of address space")
def test_when_threads_cannot_be_started_requests_queue(serve):
    server = serve(pool(MinSpareThreads=1, MaxThreads=40, ThreadStackSize="1G"),
                   prefix=["prlimit", f"--as={5 << 30}"])
    clients = server.hold(20)
    server.expect_log('executor "default" cannot start a thread beyond its')
    server.gate.release(20)
    assert [client.response().status for client in clients] == [200] * 20
    assert server.counters()["largest"] <= 5


def test_a_full_executor_leaves_another_alone(serve):
    server = serve(pool("db", MaxThreads=2, MaxQueueSize=0)
                   + "<Location /hold>\nExecutor db\n</Location>")
    server.hold(2)
    server.gate.wait(2)
    assert server.request("/hold").status == 503
    assert server.request("/").status == 200
    assert sorted(server.threads("db-")) == ["db-1", "db-2"]


def test_a_queued_request_whose_client_reset_gives_up_its_place(serve):
    server = serve("IOThreads 1\n" + pool(MaxThreads=1, MaxQueueSize=1))
    server.hold(1)
    server.gate.wait()
    [refused], [queued] = answered(server.hold(2, "/hold?tag=left"), 1)
    assert refused.response().status == 503
    count = len(descriptors(server))
    queued.reset()
    wait_until(lambda: len(descriptors(server)) < count)
    server.hold(1, "/hold?tag=stayed")
    server.gate.release(1)
    assert server.gate.wait() == ["stayed"]
