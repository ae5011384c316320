// A grid of any number of hosts that is one tab stop. The arrow keys move within it.
import { Component } from 'preact'
import { useId, useRef, useState } from 'preact/hooks'
import { batches } from '../../../base/batches.ts'
import { isTrouble, MARKS, Mark, type Status } from './marks.tsx'

/** Up to this many hosts on a page have room for their names. */
export const NAMED_MAX = 96
/** Cells are redrawn in runs of this many, and only the runs that changed. */
const RUN_LENGTH = 64

export interface Cell {
  id: string
  status: Status
  reason: string | null
}

/** `reasons` has, by id, why each host that is down is down. */
export function presenceCells(ids: string[], reasons: Map<string, string>): Cell[] {
  return ids.map((id) => ({ id, status: reasons.has(id) ? 'down' : 'up', reason: reasons.get(id) ?? null }))
}

interface RunProps {
  cells: Cell[]
  /** The grid's element id. `first` is the index of this run's first cell in the grid. */
  grid: string
  first: number
  named: boolean
  cursor: string | null
}

class Run extends Component<RunProps> {
  override shouldComponentUpdate({ cells, named, cursor }: RunProps): boolean {
    const old = this.props
    if (named !== old.named || cursor !== old.cursor || cells.length !== old.cells.length) return true
    return cells.some(({ id, status }, at) => id !== old.cells[at]?.id || status !== old.cells[at].status)
  }

  override render({ cells, grid, first, named, cursor }: RunProps) {
    return cells.map(({ id, status }, at) => (
      <div
        key={at}
        role="option"
        tabIndex={-1}
        id={`${grid}-${first + at}`}
        data-at={first + at}
        class={`cell ${MARKS[status].tone}`}
        aria-label={`${id}: ${status}`}
        aria-selected={id === cursor}
      >
        {named ? `${MARKS[status].sign} ${id}` : MARKS[status].sign}
      </div>
    ))
  }
}

function moved(key: string, at: number, cells: Cell[], columns: number): number | undefined {
  const steps: Record<string, number> = {
    ArrowLeft: -1,
    ArrowRight: 1,
    ArrowUp: -columns,
    ArrowDown: columns,
    PageUp: -10 * columns,
    PageDown: 10 * columns,
    Home: -cells.length,
    End: cells.length,
  }
  const step = steps[key]
  if (step !== undefined) return Math.max(0, Math.min(cells.length - 1, at + step))
  if (key !== 'n') return undefined
  const troubled = cells.flatMap(({ status }, index) => (isTrouble(status) ? index : []))
  return troubled.find((index) => index > at) ?? troubled[0] ?? at
}

/** Room for the longest id with its sign, up to 64 characters. */
function nameWidthChars(cells: Cell[]): number {
  return Math.min(64, 5 + Math.max(6, ...cells.map(({ id }) => id.length)))
}

interface GridProps {
  label: string
  cells: Cell[]
  named: boolean
  onOpen(id: string): void
}

export function Grid({ label, cells, named, onOpen }: GridProps) {
  const grid = useId()
  const element = useRef<HTMLDivElement>(null)
  // The cursor is a host and not a place, so that it stays on its host while others come and go.
  const [cursorId, setCursorId] = useState<string | null>(null)
  const [focused, setFocused] = useState(false)
  const [hovered, setHovered] = useState<Cell['id'] | null>(null)
  const at = Math.max(
    0,
    cells.findIndex(({ id }) => id === cursorId),
  )
  const cursor = cells[at]
  const told = cells.find(({ id }) => id === hovered) ?? (focused ? cursor : undefined)
  const cellUnder = ({ target }: Event) =>
    target instanceof HTMLElement ? cells[Number(target.dataset.at)] : undefined

  const press = (event: KeyboardEvent): void => {
    if (event.ctrlKey || event.metaKey || event.altKey || !element.current) return
    const columns = getComputedStyle(element.current).gridTemplateColumns.split(' ').length
    const to = moved(event.key, at, cells, columns)
    if (to !== undefined) {
      setCursorId(cells[to]?.id ?? null)
      setHovered(null)
      element.current.children[to]?.scrollIntoView({ block: 'nearest' })
    } else if (cursor && (event.key === 'Enter' || event.key === ' ')) onOpen(cursor.id)
    else return
    event.preventDefault()
  }
  const click = (event: MouseEvent): void => {
    const cell = cellUnder(event)
    if (!cell) return
    element.current?.focus({ preventScroll: true })
    setCursorId(cell.id)
    onOpen(cell.id)
  }

  return (
    <>
      <div
        ref={element}
        class={named ? 'grid named' : 'grid'}
        style={named ? { '--name-width': `${nameWidthChars(cells)}ch` } : undefined}
        role="listbox"
        tabIndex={0}
        aria-label={label}
        aria-activedescendant={`${grid}-${at}`}
        onKeyDown={press}
        onClick={click}
        onFocus={() => setFocused(true)}
        onBlur={() => setFocused(false)}
        onPointerOver={(event) => setHovered(cellUnder(event)?.id ?? hovered)}
        onPointerLeave={() => setHovered(null)}
      >
        {[...batches(cells, RUN_LENGTH)].map((run, index) => (
          <Run
            key={index}
            cells={run}
            grid={grid}
            first={index * RUN_LENGTH}
            named={named}
            cursor={Math.floor(at / RUN_LENGTH) === index ? (cursor?.id ?? null) : null}
          />
        ))}
      </div>
      {told && <Readout cell={told} byKeyboard={hovered === null} />}
    </>
  )
}

function Readout({ cell, byKeyboard }: { cell: Cell; byKeyboard: boolean }) {
  return (
    <p class={byKeyboard ? 'readout' : 'readout pointed'} aria-hidden="true">
      <b class="id">{cell.id}</b> <Mark status={cell.status} /> <span>{cell.reason}</span>
      {byKeyboard && (
        <span class="keys">
          <kbd>←↑↓→</kbd> move <kbd>n</kbd> next problem <kbd>Enter</kbd> open
        </span>
      )}
    </p>
  )
}
