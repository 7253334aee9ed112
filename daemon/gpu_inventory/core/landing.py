"""The node selector terms that make a pod land on one model, and on no other."""

from gpu_inventory.core.records import Requirement
from gpu_inventory.core.selectors import NodeTerm, NodeTerms, satisfies
from gpu_inventory.core.view import Group, View


def model_terms(view: View, group: Group) -> list[NodeTerm]:
    """Select by the naming label, and by more only where another model would match too."""
    rivals = [
        other
        for other in view.groups.values()
        if other is not group and other.model.resource == group.model.resource
    ]
    values: dict[tuple[str, str, NodeTerm], set[str]] = {}
    for label, pairs in group.signatures:
        assert label is not None
        own = dict(pairs)
        first = _like(own, label)
        more: list[Requirement] = []
        lookalikes: set[str] = set()
        for rival in rivals:
            for _, rival_pairs in rival.signatures:
                theirs = dict(rival_pairs)
                if not satisfies(theirs, [first, *more]):
                    continue
                if differing := sorted(key for key, _ in own.items() ^ theirs.items()):
                    more.append(_like(own, differing[0]))
                else:  # They differ in something that is not a label.
                    members = rival.members.items()
                    lookalikes.update(n for n, (v, _) in members if v.node.naming_labels == pairs)
        rest = NodeTerm(tuple(more), tuple(_named("NotIn", name) for name in sorted(lookalikes)))
        values.setdefault((label, first.operator, rest), set()).update(first.values)
    return [
        NodeTerm(
            (Requirement(label, operator, tuple(sorted(found))), *rest.expressions), rest.fields
        )
        for (label, operator, rest), found in sorted(values.items(), key=lambda item: repr(item[0]))
    ]


def named_terms(group: Group, own: NodeTerms | None) -> list[NodeTerm]:
    """No label names a DRA device, so these name the nodes, one to a term as Kubernetes demands.

    Each takes just one of the job's own terms, which may name as many nodes again.
    """
    terms = []
    for name, (view, _) in sorted(group.members.items()):
        term = NodeTerm() if own is None else own.match(name, view.node.labels)
        if term is not None:
            fields = dict.fromkeys((_named("In", name), *term.fields))
            terms.append(NodeTerm(term.expressions, tuple(fields)))
    return terms


def both(left: list[NodeTerm] | None, right: list[NodeTerm] | None) -> list[NodeTerm] | None:
    """Terms are alternatives, so requiring two lists takes every pair. None requires nothing."""
    if left is None or right is None:
        return right if left is None else left
    return [
        NodeTerm(a.expressions + b.expressions, a.fields + b.fields)
        for a in left
        for b in right
        if a != NodeTerm() and b != NodeTerm()
    ]


def _like(labels: dict[str, str], key: str) -> Requirement:
    return (
        Requirement(key, "In", (labels[key],))
        if key in labels
        else Requirement(key, "DoesNotExist")
    )


def _named(operator: str, name: str) -> Requirement:
    return Requirement("metadata.name", operator, (name,))
