"""Who does an indexer's heavy work, as the user chooses."""

from dataclasses import dataclass, field

from shapeseek.cluster.settings import ClusterSettings
from shapeseek.indexer.planning import Policy


@dataclass(frozen=True)
class Crew:
    workers: int | None = None
    """Processes of this machine; by default, one a core."""
    cluster: ClusterSettings | None = None
    policy: Policy = field(default_factory=Policy)
