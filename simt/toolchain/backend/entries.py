"""Gives a single entry to each loop that a `goto` or a `switch` jumps into."""

from simt.toolchain.backend.code import BasicBlock, MachineFunction
from simt.toolchain.backend.flow import (
    choose,
    dispatch,
    dominates,
    dominators,
    reachable,
    reached,
    redirect,
)


def loop_with_several_entries(function: MachineFunction) -> list[BasicBlock]:
    """The entries of one such loop, if there is any."""
    order = reachable(function)
    rank, parent = {block: index for index, block in enumerate(order)}, dominators(order)
    for block in order:
        if any(
            rank[each] >= rank[block] and not dominates(parent, block, each) for each in block.predecessors
        ):
            outside = parent[block]
            body = reached(block, lambda each: each.successors, outside)
            body &= reached(block, lambda each: each.predecessors, outside) - {outside}
            return [each for each in order if each in body and not body.issuperset(each.predecessors)]
    return []


def merge_loop_entries(function: MachineFunction) -> None:
    """The function must have left SSA form."""
    while entries := loop_with_several_entries(function):
        selector = function.new_register()
        header = function.new_block(successors=[dispatch(function, selector, entries, diverges=True)])
        for entry in entries:
            for source in entry.predecessors:
                redirect(source, entry, function.new_block(choose(selector, entries, entry), [header]))
