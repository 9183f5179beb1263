"""Who is blamed when a call cannot connect. Look-ups and connections are stubs, so nothing is sent anywhere."""

import asyncio
import errno
import os
import socket
import sys
from dataclasses import replace
from datetime import timedelta
from ipaddress import ip_network

import pytest
from asgiref.sync import async_to_sync, sync_to_async
from django.utils import timezone

from evaluation.dashboard.status import find_server_states
from evaluation.performance.finalizer import finalize_requests
from evaluation.performance.outages import track_outages
from evaluation.performance.recount.verification import find_discrepancies
from scheduler.dispatcher import reachability, store
from scheduler.dispatcher.main import Dispatcher
from scheduler.dispatcher.reachability import Reachability
from scheduler.dispatcher.sender import ServerClients
from scheduler.dispatcher.store import Recipient, WriteBuffer
from scheduler.models import Gap, Ping
from scheduler.probes.pings import diagnose, list_ping_steps
from scheduler.results.gaps import add_gap
from scheduler.results.incidents import review
from scheduler.runtime.clock import LoopMonitor, PendingGap
from scheduler.runtime.database_thread import DatabaseThread
from scheduler.runtime.messages import RelayedResult
from scheduler.transports.connected import ConnectedChannel
from scheduler.transports.direct import DirectChannel
from tests.support.rows import (
    at,
    make_challenge,
    make_entry,
    make_occurrence,
    make_request,
    observe_until,
    seconds_of,
)
from textmining.http.causes import Cause, ExchangeFailed
from textmining.http.client import ServerClient
from textmining.http.timed_connection import TimedConnection
from textmining.protocols.base import Target
from textmining.protocols.connected import NETWORK_PROBE, Job
from textmining.targets import build_clients
from textmining.targets.connector import Connector

ONE, TWO, THREE, SIX = "11.0.0.1", "11.0.0.2", "11.0.0.3", "2a00::1"
LAN, OTHER_LAN, LOOPBACK = "10.0.0.1", "10.0.0.2", "127.0.0.1"
ACCEPTS, REFUSES, TIMES_OUT, NO_ROUTE = 0, errno.ECONNREFUSED, errno.ETIMEDOUT, errno.ENETUNREACH


class Network:
    def __init__(self):
        self.hosts, self.names, self.called = {}, {}, []
        self.clients = ServerClients([ip_network("10.0.0.0/8"), ip_network("127.0.0.0/8")])

    def look_up(self, name, *arguments, **options):
        if name not in self.names:
            raise socket.gaierror(socket.EAI_AGAIN, "Temporary failure in name resolution")
        return [(None, None, None, "", (address, 0)) for address in self.names[name]]

    async def connect(self, connection, address, **options):
        connection.stage = "connecting"
        self.called.append(address[0])
        if number := self.hosts[address[0]]:
            raise OSError(number, os.strerror(number))

    async def call(self, host):
        channel = DirectChannel(self.clients, WriteBuffer(), DatabaseThread(), LoopMonitor())
        return await channel.get_state(recipient(host))

    async def is_blamed(self, host, *others):
        self.clients.set_probe_hosts([recipient(each) for each in (host, *others)])
        await self.call(host)
        await self.clients.reachability.check()
        decided_until, gaps = self.clients.reachability.report(now := timezone.now())
        assert decided_until == now
        return not gaps

    async def list_excused(self, fail):
        """Each host is a server whose id is its position. The first one fails, after a connection was made."""
        recipients = [recipient(host, id) for id, host in enumerate(self.hosts)]
        self.clients.set_probe_hosts(recipients)
        fail(self.clients.reachability, self.clients.get_client(recipients[0]))
        await self.clients.reachability.check()
        return sorted(gap.server_id for gap in self.clients.reachability.report(timezone.now())[1])


def recipient(host, server_id=7):
    return Recipient(1, server_id, 1, Target(f"http://{host}/", "xmlrpc", ["ACT"], "", "", {}), None, 600, 1, 1)


@pytest.fixture
def network(monkeypatch):
    network = Network()
    monkeypatch.setattr(socket, "getaddrinfo", network.look_up)
    monkeypatch.setattr(TimedConnection, "probe_tcp", lambda *arguments, **options: network.connect(*arguments))
    return network


@pytest.mark.parametrize(
    ("hosts", "blamed"),
    [
        ({ONE: TIMES_OUT}, False),
        ({ONE: NO_ROUTE, TWO: NO_ROUTE}, False),
        ({ONE: TIMES_OUT, LAN: ACCEPTS, LOOPBACK: ACCEPTS}, False),
        ({LAN: NO_ROUTE, LOOPBACK: ACCEPTS}, False),
        ({ONE: TIMES_OUT, TWO: ACCEPTS}, True),
        ({ONE: NO_ROUTE, TWO: TIMES_OUT, THREE: REFUSES}, True),
        ({ONE: REFUSES}, True),
        ({LAN: TIMES_OUT, OTHER_LAN: ACCEPTS}, True),
        ({LOOPBACK: TIMES_OUT}, True),
    ],
    ids=str,
)
def test_the_first_host_is_blamed_only_with_evidence_that_our_network_worked(network, hosts, blamed):
    network.hosts = hosts

    assert asyncio.run(network.is_blamed(*hosts)) == blamed


def fail_with(cause):
    def fail(checker, client):
        with pytest.raises(ExchangeFailed), checker.watching(client, 0):
            raise ExchangeFailed(cause)

    return fail


@pytest.mark.parametrize("cause", [Cause.NO_REPLY, Cause.TLS, Cause.CONNECTION_LOST])
@pytest.mark.parametrize(
    ("hosts", "excused"),
    [
        ({ONE: TIMES_OUT, TWO: NO_ROUTE, LAN: ACCEPTS}, [0, 1]),
        ({ONE: ACCEPTS}, []),  # it hangs, and our network works
        ({ONE: ACCEPTS, TWO: TIMES_OUT}, []),
        ({ONE: TIMES_OUT, TWO: ACCEPTS}, []),  # it gains nothing by dropping our probe
    ],
    ids=str,
)
def test_a_failure_after_connecting_counts_only_if_a_host_can_be_reached(network, cause, hosts, excused):
    network.hosts = hosts

    assert asyncio.run(network.list_excused(fail_with(cause))) == excused


def test_a_failed_look_up_excuses_no_other_server(network):
    network.hosts, network.names = {"one.test": None, "two.test": None, TWO: TIMES_OUT}, {"two.test": [TWO]}

    assert asyncio.run(network.list_excused(fail_with(Cause.DNS))) == [0]


def run_self_checks(network, time_machine, seconds, before_each=lambda second: None):
    """Make the dispatcher's check of each second, with its own code, and store what it reports."""

    async def run_here(work, *arguments):
        return await sync_to_async(work)(*arguments)

    async def run():
        for second in seconds:
            time_machine.move_to(at(second), tick=False)
            before_each(second)
            await network.clients.reachability.check()
            as_of, gaps = await dispatcher._commit_for_check()
            for gap in gaps:
                await run_here(add_gap, gap)
            await run_here(observe_until, seconds_of(as_of))
            await run_here(finalize_requests)

    dispatcher = Dispatcher()
    dispatcher._clients, dispatcher._database.run, dispatcher._monitor.take = network.clients, run_here, list
    async_to_sync(run)()


@pytest.fixture
def entries(db, time_machine, network):
    """Two servers on the Internet. The first has acknowledged a request at second 0, and has 20 s to call back."""
    time_machine.move_to(at(0), tick=False)
    network.hosts, network.clients = {ONE: ACCEPTS, TWO: ACCEPTS}, ServerClients([])
    challenge = make_challenge()
    entries = [make_entry(challenge, name) for name in ("silent", "other")]
    for entry, host in zip(entries, network.hosts, strict=True):
        entry.server.versions.update(url=f"http://{host}/")
        network.clients.get_client(store.read_recipient(entry.pk)).addresses = [host]
    make_request(entries[0], make_occurrence(challenge), 0, allowance=20, deadline_at=at(20))
    return entries


@pytest.mark.parametrize(
    ("cut", "outcome"), [(range(0), "expired"), (range(6, 9), "void"), (range(20, 26), "void")], ids=str
)
def test_a_callback_that_may_be_lost_between_all_our_calls_is_excluded(network, time_machine, entries, cut, outcome):
    def set_network(second):
        network.hosts = dict.fromkeys(network.hosts, NO_ROUTE if second in cut else ACCEPTS)

    run_self_checks(network, time_machine, range(27), set_network)

    assert entries[0].requests.get().outcome == outcome


def test_a_server_that_dies_while_it_owes_a_callback_is_blamed_if_another_answers(network, time_machine, entries):
    network.hosts[ONE] = TIMES_OUT

    run_self_checks(network, time_machine, range(25))

    assert entries[0].requests.get().outcome == "expired"
    assert set(network.called) == {TWO} and len(network.called) <= 20 / 2


def test_nobody_is_probed_while_traffic_gives_evidence_or_nothing_is_awaited(network, time_machine, entries):
    def reply_until_the_deadline(second):
        if second <= 21:
            with network.clients.reachability.watching(client, 0):
                pass

    client = network.clients.get_client(recipient(TWO))

    run_self_checks(network, time_machine, range(35), reply_until_the_deadline)

    assert (entries[0].requests.get().outcome, network.called) == ("expired", [])


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux can leave a handshake half open")
def test_probes_fill_no_backlog_of_a_busy_server():
    with socket.create_server(("127.0.0.1", 0), backlog=1) as busy:
        client = ServerClient(f"http://127.0.0.1:{busy.getsockname()[1]}/", [ip_network("127.0.0.1/32")])

        assert all(asyncio.run(Reachability()._probe(client)) for _ in range(5))


@pytest.mark.parametrize(("host", "blamed"), [(TWO, False), ("lan.test", False), ("two.test", True)])
def test_a_failed_look_up_needs_another_name_on_the_internet(network, host, blamed):
    network.hosts, network.names = {TWO: ACCEPTS, LAN: ACCEPTS}, {"two.test": [TWO], "lan.test": [LAN]}

    assert asyncio.run(network.is_blamed("one.test", host)) == blamed


def test_a_look_up_that_we_kept_is_no_evidence(network):
    async def after_our_dns_fails():
        await network.call("two.test")
        network.names = {}
        return await network.is_blamed("one.test", "two.test")

    network.hosts, network.names = {TWO: ACCEPTS}, {"two.test": [TWO]}

    assert not asyncio.run(after_our_dns_fails())


def test_the_operator_can_name_a_host_to_probe(network):
    network.hosts, network.clients = {ONE: TIMES_OUT, TWO: ACCEPTS}, ServerClients([], f"http://{TWO}/")

    assert asyncio.run(network.is_blamed(ONE))


def test_nobody_is_probed_while_calls_connect(network):
    network.hosts = {ONE: ACCEPTS, TWO: ACCEPTS}

    asyncio.run(network.is_blamed(ONE, TWO))

    assert network.called == [ONE]


def test_a_time_out_is_excused_although_our_network_is_back_when_it_ends(network, monkeypatch):
    async def fail_slowly():
        checker = network.clients.reachability
        network.clients.set_probe_hosts([recipient(TWO)])
        calling = asyncio.create_task(network.call(ONE))
        await asyncio.sleep(0.01)
        began_by = timezone.now()
        await checker.check()
        network.hosts[TWO] = ACCEPTS
        await calling
        await checker.check()
        return began_by, checker.report(timezone.now())[1]

    async def connect(connection, address, **options):
        if address[0] == ONE:
            await asyncio.sleep(0.3)
        await network.connect(connection, address)

    network.hosts = {ONE: TIMES_OUT, TWO: NO_ROUTE}
    monkeypatch.setattr(reachability, "MAX_QUIET", timedelta())
    monkeypatch.setattr(TimedConnection, "probe_tcp", connect)

    began_by, (gap,) = asyncio.run(fail_slowly())

    assert gap.server_id == 7 and gap.starts_at < began_by < gap.ends_at


def test_a_gap_of_one_server_excuses_no_other(db, time_machine):
    challenge = make_challenge()
    entries, occurrence = [make_entry(challenge, name) for name in ("far", "near")], make_occurrence(challenge)
    for entry in entries:
        make_request(entry, occurrence, 0)
        for second in range(1, 5):
            make_request(entry, occurrence, second, failure="unreachable")
            failed = {"finished_at": at(second), "failure": "unreachable", "reviewed": False}
            entry.heartbeats.create(starts_at=at(second), interval=1, allowance=10, **failed)
    add_gap(PendingGap(at(1), at(5), Gap.Reason.NETWORK, entries[0].server_id))
    observe_until(20)
    for job in (finalize_requests, track_outages, review):
        job()
    time_machine.move_to(at(5))

    far, near = ({*entry.incidents.values_list("cause", flat=True)} for entry in entries)
    assert (far, near) == ({"network"}, {"no_callback", "unreachable"})
    assert [entry.requests.filter(outcome="void").count() for entry in entries] == [5, 0]
    assert [entry.outages.count() for entry in entries] == [0, 1]
    assert [state.label for state in find_server_states(entries).values()] == ["Not monitored", "Down"]
    assert [find_discrepancies(entry) for entry in entries] == [[], []]


@pytest.mark.parametrize("without_ipv6", [errno.EADDRNOTAVAIL, errno.EAFNOSUPPORT, NO_ROUTE])
@pytest.mark.parametrize(("on_ipv4", "cause"), [(REFUSES, "connection_refused"), (TIMES_OUT, "connect_timeout")])
def test_without_ipv6_the_error_on_ipv4_decides(network, without_ipv6, on_ipv4, cause):
    network.hosts, network.names = {ONE: on_ipv4, SIX: without_ipv6}, {"both.test": [SIX, ONE]}

    failure = asyncio.run(network.call("both.test"))

    assert failure.cause == cause
    assert failure.detail.startswith(f"{ONE}: Connection") and f"{SIX}: We cannot reach IPv6" in failure.detail


def test_ping_says_when_we_cannot_reach_ipv6(db, network):
    network.hosts, network.names = {SIX: errno.EADDRNOTAVAIL}, {"six.test": [SIX]}
    entry, failure = make_entry(make_challenge()), asyncio.run(network.call("six.test"))
    request = make_request(entry, None, 0, purpose="ping", failure=failure.cause)
    observe_until(1)
    finalize_requests()
    request.refresh_from_db()

    ping = Ping.objects.create(request=request, entry=entry)

    assert request.outcome == "void"
    assert "We cannot reach IPv6" in diagnose(ping, list_ping_steps(ping)).advice


@pytest.mark.parametrize(
    ("others", "rivals_reply", "is_excused"),
    [
        ({TWO: NO_ROUTE}, RelayedResult(Cause.NOT_CONNECTED), True),
        ({TWO: ACCEPTS}, RelayedResult(Cause.NOT_CONNECTED), False),
        ({}, RelayedResult(Cause.NO_REPLY, address=THREE), True),
        ({}, RelayedResult(address=LAN), True),
        ({}, RelayedResult(address=THREE), False),
    ],
)
def test_a_connected_server_that_is_gone_is_blamed_only_if_another_answers(
    network, monkeypatch, others, rivals_reply, is_excused
):
    async def hand_over(recipient, *arguments):
        return rivals_reply if recipient.server_id == 9 else RelayedResult(Cause.NOT_CONNECTED)

    network.hosts = others
    laptop, rival = (replace(recipient(ONE, id), entry_id=id, target=Target("", "connected", [])) for id in (8, 9))
    network.clients.set_probe_hosts([laptop, rival, *map(recipient, others)])
    channel = ConnectedChannel(network.clients, WriteBuffer(), DatabaseThread(), LoopMonitor())
    monkeypatch.setattr(channel, "_hand_over", hand_over)

    channel.check_our_network(laptop, RelayedResult(address=ONE))
    channel.check_our_network(laptop, RelayedResult(Cause.NOT_CONNECTED))
    asyncio.run(network.clients.reachability.check())

    gaps = network.clients.reachability.report(timezone.now())[1]
    assert any(gap.server_id == 8 for gap in gaps) == is_excused and ONE not in network.called


def test_a_connected_server_answers_our_probe_without_asking_its_busy_target(network):
    async def answer(provider):
        target = build_clients([f"pubannotation:http://{LOOPBACK}/"], (), {}, deadline=1)[0]
        async with target:
            network.called.clear()
            await Connector("http://gateway.test", "key", target, print, print)._answer(Job("1", 2, provider, (), ()))
        return list(network.called)

    network.hosts = {LOOPBACK: ACCEPTS}

    assert [asyncio.run(answer(provider)) for provider in (NETWORK_PROBE, "")] == [[], [LOOPBACK]]
