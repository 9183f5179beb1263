"""Prepares a graph of events for matching: selects the subtasks, decomposes events, and applies Equiv groups."""

from collections.abc import Sequence

from textmining.model import Equivalence
from textmining.scoring.events.graph import CORE_ROLES, ENTITY, Argument, Graph, Node, redirect_node


def reduce_to_subtasks(graph: Graph, subtasks: str) -> Graph:
    """Keep only what the subtasks ask for. Of events that become equal by that, only the first is kept.

    As in the official tools, whatever depends on a removed copy is deleted with it, and not redirected: the
    published gold counts depend on that.
    """
    entities = {id: each for id, each in graph.entities.items() if "2" in subtasks or each.type != ENTITY}
    first: dict[Node, str] = {}
    for id, node in graph.nodes.items():
        if "2" not in subtasks:
            node = node._replace(arguments=tuple(each for each in node.arguments if each.role in CORE_ROLES))
        if node.trigger or "3" in subtasks:
            first.setdefault(node, id)
    nodes = {id: node for node, id in first.items()}
    for id in graph.list_innermost_first():
        if id in nodes and any(each.target not in nodes and each.target in graph.nodes for each in nodes[id].arguments):
            del nodes[id]
    return Graph(entities, nodes, graph.places)


def decompose(graph: Graph) -> Graph:
    """Split each event into pieces with one argument. A piece refers only to an inner event's Theme pieces."""
    pieces: dict[Node, str] = {}
    places: dict[str, str] = {}
    theme_pieces: dict[str, list[str]] = {}
    for id in graph.list_innermost_first():
        node, own = graph.nodes[id], []
        for role, whole, _ in node.arguments:
            for target in theme_pieces.get(whole, [whole]):
                piece = pieces.setdefault(
                    Node(node.type, node.trigger, (Argument(role, target),)), f"{id} {len(pieces)}"
                )
                places.setdefault(piece, graph.places[id])
                if role == "Theme":
                    own.append(piece)
        theme_pieces[id] = own
    return Graph(graph.entities, {id: piece for piece, id in pieces.items()}, places)


def choose_representatives(groups: Sequence[Equivalence]) -> dict[str, str]:
    """Map each protein in an Equiv group to the one protein that represents the group."""
    chosen: dict[str, str] = {}
    for group in filter(lambda each: each.members, groups):
        joined = {chosen.get(member, member) for member in group.members}
        head = chosen.get(group.members[0], group.members[0])
        chosen |= {member: head for member in (*group.members, *chosen) if chosen.get(member, member) in joined}
    return chosen


def apply_representatives(graph: Graph, chosen: dict[str, str]) -> Graph:
    """Replace proteins with their representatives. As in the official tools, themes are not sorted again."""
    return Graph(graph.entities, {id: redirect_node(node, chosen) for id, node in graph.nodes.items()}, graph.places)
