"""Working out, once, which weights each rank's shards use between them. See `workspace/teams.py`."""

from collections import defaultdict

from perceptron.core.kernels.buffers import joined
from perceptron.core.kernels.sorted_keys import united_rows
from perceptron.core.records import U32
from perceptron.core.threads import Map
from perceptron.data.key_ranges import starts_of
from perceptron.graph.jobs import SCHEMA
from perceptron.graph.rules import Rule
from perceptron.workspace.memory import MemoryWorkspace
from perceptron.workspace.schema import rows_by_shard
from perceptron.workspace.teams import SelectedRows, Teams

# In one range: the rows that a team uses, and the positions among those of each of its shards' features.
_United = tuple[U32, list[U32]]


def teams_of(space: MemoryWorkspace, parallel_map: Map) -> Teams:
    """All ranks call this together."""
    team_of_step = list(map(space.placement.of_shard, space.plan.training_shards))
    own_ranges = [job.number for job in space.own_jobs(Rule(SCHEMA))]
    by_range = {number: rows_by_shard(space, number) for number in own_ranges}

    def unite(number: int) -> dict[int, _United]:
        rows_by_team = defaultdict(list)
        for team, shard in zip(team_of_step, by_range[number], strict=True):
            rows_by_team[team].append(shard.rows)
        return {team: united_rows(rows, by_range[number][0].range_size) for team, rows in rows_by_team.items()}

    united = dict(zip(own_ranges, parallel_map(unite, own_ranges), strict=True))
    outgoing = {team: [(len(each[team][0]), each[team][1]) for each in united.values()] for team in set(team_of_step)}
    # The senders are in order, and so are their ranges.
    incoming = [each for own in space.ranks.exchange(outgoing).values() for each in own]
    starts = starts_of([size for size, _ in incoming])
    by_shard = zip(*(positions for _, positions in incoming), strict=True)
    rows_of_shard = dict(zip(space.own_shards(), (joined(parts, starts) for parts in by_shard), strict=True))

    starts_by_team = space.ranks.allgather(starts)
    rows_by_range = {
        number: {
            team: SelectedRows(
                rows=rows, first=starts_by_team[team][number - 1], range_size=by_range[number][0].range_size
            )
            for team, (rows, _) in by_team.items()
        }
        for number, by_team in united.items()
    }
    return Teams(team_of_step, rows_by_range, rows_of_shard, fixed_arrays={})
