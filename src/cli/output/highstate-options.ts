import type { OptionValues } from '../command.ts'

const LAYOUTS = ['full', 'terse', 'mixed', 'changes'] as const

export interface StateStyle {
  /** Which states get a block, and not one line: all, none, those that failed, or those that changed or failed. */
  layout: (typeof LAYOUTS)[number]
  /** A state's line shows its ID, and not its name. */
  byId: boolean
  /** Whether states that changed nothing are shown. */
  verbose: boolean
}

export const stateOptions = {
  'state-output': {
    group: 'Output:',
    type: 'string',
    alias: 'state_output',
    choices: LAYOUTS.flatMap((layout) => [layout, `${layout}_id`]),
    describe: `How states are shown: ${LAYOUTS.join(', ')}`,
  },
  'state-verbose': {
    group: 'Output:',
    type: 'string',
    alias: 'state_verbose',
    choices: ['True', 'False', 'true', 'false'],
    describe: 'False hides the states that changed nothing',
  },
} as const

export function readStateStyle(options: OptionValues<typeof stateOptions>): StateStyle {
  const given = options['state-output'] ?? 'full'
  return {
    layout: LAYOUTS.find((layout) => given.startsWith(layout)) ?? 'full',
    byId: given.endsWith('_id'),
    verbose: options['state-verbose']?.toLowerCase() !== 'false',
  }
}
