// Imports point only toward the top of this list. Folders on one line do not import each other.
const layers = [
  ['base'],
  ['value'],
  ['protocol'],
  ['os'],
  ['store', 'gossip', 'fleet', 'render'],
  ['config'],
  ['functions'],
  ['secrets'],
  ['net', 'sources', 'logging'],
  ['transport', 'inventory', 'modules'],
  ['jobs', 'states'],
  ['features'],
  ['api'],
  ['node'],
  ['migrate'],
  ['cli'],
]

const direction = layers.flatMap((layer, depth) =>
  layer.map((folder) => ({
    name: `${folder}-imports-only-lower-layers`,
    severity: 'error',
    from: { path: `^src/${folder}/` },
    to: { path: '^src/', pathNot: `^src/(${[folder, ...layers.slice(0, depth).flat()].join('|')})/` },
  })),
)

const confined = (name, folder) => ({
  name: `only-${folder}-knows-${name.split('/').at(-1)}`,
  severity: 'error',
  from: { pathNot: `^src/${folder}/` },
  to: { path: `(^|/)node_modules/${name}/` },
})

module.exports = {
  forbidden: [
    ...direction,
    confined('level', 'store'),
    confined('@chainsafe/libp2p-gossipsub', 'gossip'),
    {
      name: 'decisions-do-no-io',
      severity: 'error',
      from: { path: '^src/(jobs/[^/]+$|fleet/)' },
      to: { path: '^(node:)?(fs|net|dgram|dns|http|https|child_process|timers|perf_hooks)(/|$)' },
    },
    {
      name: 'features-meet-at-their-index',
      severity: 'error',
      from: { path: '^src/features/([^/]+)/' },
      to: { path: '^src/features/', pathNot: '^src/features/($1/|[^/]+/index[.]ts$|[^/]+$)' },
    },
    { name: 'no-cycles', severity: 'error', from: {}, to: { circular: true } },
  ],
  options: {
    doNotFollow: { path: 'node_modules' },
    tsPreCompilationDeps: true,
    enhancedResolveOptions: { exportsFields: ['exports'], conditionNames: ['import', 'node', 'default', 'types'] },
  },
}
