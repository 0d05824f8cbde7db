"""One cycle of a machine of Muon clusters. Replies move before the parts that take them, requests after."""

from simt.engine.native.compiler import inlined, outlined
from simt.engine.state.codes import NEVER, Stop
from simt.engine.state.machine import Machine
from simt.engine.state.muon.caches import NONE
from simt.engine.state.muon.pipeline import MuonCluster
from simt.engine.timing.gemmini.clock import tick_gemminis
from simt.engine.timing.memory.links import is_due
from simt.engine.timing.muon.cache import tick_cache
from simt.engine.timing.muon.core import start_warps, tick_core
from simt.engine.timing.muon.l2_port import ask_l2, send_receipts, take_l2_answer, tick_l2_port
from simt.engine.timing.muon.sfu import take_report
from simt.engine.timing.muon.shared_memory import is_busy, tick_shared_memory
from simt.engine.timing.muon.uplinks import pass_replies, pass_requests


@inlined
def _is_l1_busy(own: MuonCluster) -> bool:
    replies = own.cache.replied - own.cache.replies_taken
    return own.cache.is_awake | (own.cache.offer != NONE) | own.returning | own.answers.beats | replies != 0


@outlined
def _tick_l1(machine: Machine, number: int, now: int) -> None:
    own = machine.clusters[number].muon
    if is_due(own.answers, now):
        take_l2_answer(own, now)
    if own.cache.is_awake:
        tick_cache(own.cache, now)
    if own.lent != 0:
        send_receipts(machine, own, now)
    if own.asking != 0:
        pass_requests(machine, machine.clusters[number], now)
    if own.cache.offer != NONE:
        ask_l2(machine, own, number, now)
    if _is_l1_busy(own):
        machine.next_cycle = now + 1


@inlined
def _tick_cluster(machine: Machine, number: int, now: int) -> None:
    cluster = machine.clusters[number]
    own = cluster.muon
    if cluster.gemminis.wake_at[0] <= now:
        tick_gemminis(machine, cluster.gemminis, now)
    machine.next_cycle = min(machine.next_cycle, cluster.gemminis.wake_at[0])
    if is_busy(own.banks):
        tick_shared_memory(machine, cluster, now)
    if own.reporting != 0:
        take_report(machine, cluster, now)
    if own.returning | own.cache.replied - own.cache.replies_taken != 0:
        pass_replies(machine, cluster, now)
        machine.next_cycle = now + 1
    wake_at = machine.wake_at + number * machine.cores_per_cluster
    for index in range(machine.cores_per_cluster):
        if wake_at[index] <= now:
            wake_at[index] = tick_core(machine, cluster.cores[index], machine.cycle)
        machine.next_cycle = min(machine.next_cycle, wake_at[index])
    if _is_l1_busy(own) | (own.asking != 0):
        _tick_l1(machine, number, now)


@inlined
def _tick_muon(machine: Machine, now: int) -> None:
    if now == 0:
        for index in range(machine.core_count):
            start_warps(machine, machine.cores[index], machine.cores[index].active, now)
    for number in range(machine.cluster_count):
        _tick_cluster(machine, number, now)
    if machine.system_bus.wake_at <= now:
        tick_l2_port(machine, now)
    machine.next_cycle = min(machine.next_cycle, machine.system_bus.wake_at)


@outlined
def run_muon(machine: Machine) -> None:
    """Until the next pause. The loop is here since entering this function costs as much as a quiet cycle."""
    while machine.next_cycle < machine.pause_at and machine.stop.reason == Stop.RUNNING:
        now = machine.cycle = machine.next_cycle
        machine.next_cycle = NEVER
        _tick_muon(machine, now)
