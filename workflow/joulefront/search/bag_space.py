"""The configurations that a bag can run on."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product

from joulefront import secrets
from joulefront.config.bags import Bag
from joulefront.errors import BadInput
from joulefront.units import counted, doublings


@dataclass(frozen=True)
class NodeType:
    name: str
    cores: int
    gpus: int = 0


@dataclass(frozen=True)
class Configuration:
    """How each node of one type runs tasks."""

    node_type: str
    at_once: int
    threads: int
    knobs: tuple[tuple[str, float], ...] = ()
    alternatives: tuple[tuple[str, str], ...] = ()
    cards: int = 0  # the node's GPUs, if tasks use them

    @property
    def cores(self) -> int:
        return self.at_once * self.threads

    @property
    def factors(self) -> dict[str, object]:
        """The values of a command's placeholders."""
        values = {name: secrets.revealed(value) for name, value in self.alternatives}
        return {"threads": self.threads, **values}

    def cards_by_slot(self, gpus: int) -> list[list[int]]:
        """Each slot's GPUs, by index. Slots share a GPU only where there are too few."""
        places = [place % self.cards for place in range(self.at_once * gpus)]
        return [places[slot * gpus :][:gpus] for slot in range(self.at_once)]

    def __str__(self) -> str:
        words = [
            f"{counted(self.at_once, 'task')} at once",
            f"{counted(self.threads, 'thread')} each",
        ]
        words += [f"{name}={value:g}" for name, value in self.knobs]
        words += [f"{name}={value}" for name, value in self.alternatives]
        return secrets.MARKER.sub(r"${\1}", ", ".join(words))


def configurations(bag: Bag, kinds: Sequence[NodeType]) -> list[Configuration]:
    """All that fit a node. Only an `at_once` that the user lists may ask for more than it has."""
    knobs = [[(name, value) for value in values] for name, values in bag.knobs if values]
    others = [[(name, value) for value in values] for name, values in bag.alternatives.items()]
    found = []
    for kind, threads in product(kinds, bag.threads):
        most = min(kind.cores // threads, kind.gpus // bag.gpus if bag.gpus else kind.cores)
        listed = bag.at_once or []
        counts = [
            count
            for count in listed
            if count * threads <= kind.cores or threads == min(bag.threads)
        ]
        if most:
            settings = product(
                counts if listed else doublings(most), product(*knobs), product(*others)
            )
            cards = kind.gpus if bag.gpus else 0
            found += [
                Configuration(kind.name, n, threads, turned, chosen, cards)
                for n, turned, chosen in settings
            ]
    if not found:
        asked = counted(min(bag.threads), "thread") + f" and {counted(bag.gpus, 'GPU')}"
        has = f"{counted(kinds[0].cores, 'core')} and {counted(kinds[0].gpus, 'GPU')}"
        raise BadInput(f"a task with {asked} fits no node: one has {has}")
    return found


def guesses(space: Sequence[Configuration]) -> list[Configuration]:
    """For each node type: all cores, the highest clock, and the first of the alternatives."""
    return [
        max(
            (each for each in space if each.node_type == name),
            key=lambda each: (each.cores, each.at_once, each.knobs),
        )
        for name in dict.fromkeys(each.node_type for each in space)
    ]
