"""The headline tables for a terminal of 80 columns."""

from dataclasses import dataclass

from rich import box
from rich.cells import cell_len
from rich.console import Console, ConsoleOptions, RenderableType, RenderResult
from rich.measure import Measurement
from rich.table import Table as RichTable
from rich.text import Text

from adaptdel_bench.leaderboard.board import Leaderboard
from adaptdel_bench.leaderboard.cells import Cell, Table, wrappable_parts
from adaptdel_bench.leaderboard.notes import notes_of, summary_of
from adaptdel_bench.leaderboard.tables import tables_at
from adaptdel_bench.visible import visible


def terminal_tables(board: Leaderboard) -> list[RenderableType]:
    """Everything is `Text`, so users' names stay inert even on a console that reads markup."""
    parts: list[RenderableType] = []
    for group in board.groups:
        parts += [Text(f"\n{visible(group.title)}", "bold"), Text(visible(summary_of(group)), "dim")]
        # Where there is a band, it gives the best of all attacks.
        tables = tables_at(group, group.rank_radius)
        banded = all(entry.band and not entry.band.outside for entry in group.attacked)
        for table in tables:
            if not (table.key == "best" and banded):
                parts += [Text(f"\n{table.title}", "bold"), _table(table)]
                if table.key == "certified":
                    parts.append(Text(table.caption, "dim"))
        if notes := notes_of(group):
            parts.append(Text("\n" + "\n".join(f"- {visible(note)}" for note in notes)))
    # Last, where a terminal leaves the eye.
    return parts + [Text(f"\n{visible(alarm)}", "bold red") for alarm in board.alarms]


@dataclass(frozen=True)
class _Wrapping:
    """Rich wraps at spaces alone, and would cut `adaptdel:k=13,p_lb=0.9` inside a number."""

    text: Text

    def __rich_measure__(self, console: Console, options: ConsoleOptions) -> Measurement:
        longest = max((cell_len(part.rstrip()) for part in wrappable_parts(self.text.plain)), default=0)
        return Measurement(longest, self.text.cell_len)

    def __rich_console__(self, console: Console, options: ConsoleOptions) -> RenderResult:
        breaks, offset, used = [], 0, 0
        for part in wrappable_parts(self.text.plain):
            if used and used + cell_len(part.rstrip()) > options.max_width:
                breaks.append(offset)
                used = 0
            offset, used = offset + len(part), used + cell_len(part)
        for line in self.text.divide(breaks):
            line.rstrip()
            yield line


def _table(table: Table) -> RichTable:
    shown = [place for place, column in enumerate(table.columns) if column.essential]
    rich_table = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, padding=(0, 0, 0, 1))
    # An interval for the figure that decides the rank, or for the one attacked accuracy.
    with_interval = next((place for place in shown if table.columns[place].follows_radius), None)
    with_interval = None if table.key == "band" else with_interval
    for place in shown:
        column = table.columns[place]
        if not column.numeric:
            rich_table.add_column(Text(column.title), overflow="fold")
            continue
        words = column.title.replace("(radius + 1)", "(r+1)")
        texts = [_cell(line[place], place == with_interval).plain for line in table.lines]
        width = max(map(len, [*words.split(), *texts]))
        rich_table.add_column(Text(words), justify="right", width=width, min_width=width, no_wrap=False)
    for line in (line for block in table.blocks() for line in block):
        cells = ((table.columns[place], _cell(line[place], place == with_interval)) for place in shown)
        rich_table.add_row(*(text if column.numeric else _Wrapping(text) for column, text in cells))
    return rich_table


def _cell(cell: Cell, interval: bool) -> Text:
    text = Text(visible(cell.text), "bold red" if cell.alarming else "")
    if interval and cell.detail:
        text.append(f" {cell.detail}", "dim")
    for mark in cell.marks:
        text.append(f" ({mark})", "" if cell.alarming else "yellow")
    return text
