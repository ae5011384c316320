// Every bound in muster. docs/limits.md says what happens at each, and a test keeps the two in step.

const KiB = 1024
const MiB = 1024 * KiB
const SECOND = 1000
const MINUTE = 60 * SECOND
const DAY = 24 * 60 * MINUTE

export const limits = {
  // Values and jobs
  valueMaxDepth: 200,
  /** Lists, dicts and byte strings in one message or value, beyond one for every eight of its bytes. */
  decodedObjectsMax: 250_000,
  numberMaxChars: 4300,
  /** Arguments travel in every envelope of a job. */
  argumentsMaxBytes: 512 * KiB,
  /** A result shares a link with heartbeats, and must leave room in a frame. */
  resultMaxBytes: 3 * MiB,
  /** Room for what a function wraps around output that it cut at the limit. */
  resultSlackBytes: 64 * KiB,
  startDeadlineMs: 5 * SECOND,
  lostWaitMs: 5 * MINUTE,
  /** Raising it lets a burst of jobs take more of a minion's processes and memory. */
  concurrentJobs: 32,
  stopGraceMs: 10 * SECOND,
  retentionMs: 7 * DAY,
  retentionMaxBytes: 2048 * MiB,
  damageNamedMax: 50,
  /** Records of each table that a master reads at its start, to find damage. Raising it slows that start. */
  probedRecordsMax: 500,

  // Targets, YAML and templates
  /** A regular expression runs on the agent's one thread, so this is the longest stall that one can cause. */
  regexMaxMs: 1 * SECOND,
  /** How long an expression that timed out is not tried again. Lowering it lets a peer stall the agent more often. */
  regexRestMs: MINUTE,
  targetMaxDepth: 100,
  targetMaxChars: 4 * MiB,
  /** Of all of a target's globs and regular expressions, with its nodegroups' own. */
  targetPatternsMaxChars: 256 * KiB,
  /** Of one glob, or one match on grains or pillar. */
  targetTermMaxChars: 8 * KiB,
  yamlAliasMaxNodes: 1_000_000,
  yamlAliasMaxChars: 32 * MiB,
  /** A template's own computing. The time that it waits for functions and files does not count. */
  templateMaxMs: 30 * SECOND,
  /** How long a template computes before the agent's other work gets a turn. */
  templateSliceMs: 10,
  templateMaxDepth: 150,
  templateMaxBranches: 1000,
  templateMaxChars: 32 * MiB,
  templateMaxItems: 1_000_000,
  templateIntegerMaxBits: 65_536,
  /** Of source text. A parsed template takes some tens of times as much memory. */
  templateCacheMaxChars: 1 * MiB,

  // Functions
  /** How long a command's processes get between SIGTERM and SIGKILL. */
  killGraceMs: 2 * SECOND,
  /** How long a process that is stuck in the kernel is awaited after SIGKILL. */
  killWaitMs: 2 * SECOND,
  /** Lowering it makes more commands pay for starting the shell that keeps their output. */
  keeperIdleMs: MINUTE,
  /** How long a stopped agent is expected back, by a job whose command runs on. */
  restartAbsenceMs: 30 * SECOND,
  /** How long output is awaited after a command has exited. Only a daemon that kept its pipes makes a job wait. */
  outputLingerMs: 2 * SECOND,
  /** The time that a job which restarts the agent's own service has to report. */
  ownRestartDelayMs: 2 * SECOND,
  packageLockWaitMs: 5 * MINUTE,
  packageLockRetryMs: 2 * SECOND,
  /** These three are for downloads from the web. */
  webConnectMaxMs: 10 * SECOND,
  webSilenceMaxMs: 5 * MINUTE,
  webRedirectsMax: 20,
  /** A file that is edited is held in memory. */
  editedFileMaxBytes: 16 * MiB,
  /** Lines removed and added by one edit of a file with both LF and CRLF. Telling which line is which takes quadratic time. */
  mixedEndsMaxChangedLines: 2000,
  /** How long a plug-in may take to load, or to give its grains. */
  plugInLoadMaxMs: 10 * SECOND,

  // Files and large results
  /** Bounds both a host's fetched files and the sources of `muster cp`. The least recently used go first. */
  fileCacheMaxBytes: 4096 * MiB,
  fileCacheMaxAgeMs: 7 * DAY,
  /** Of the files that a relay has carried in plain text, for minions that predate sealing. */
  unsealedCacheMaxAgeMs: 30 * MINUTE,
  /** How long after its signing a transfer may begin. A reader that has waited longer for its turn asks anew. */
  ticketMs: 15 * MINUTE,
  fileHashesMax: 50_000,
  /** Raising it saves a state run round trips, and holds a master longer for each minion. */
  surveyMaxFiles: 200,
  listingMaxEntries: 200_000,
  /** How long a job waits for the master that issued it, which alone gives it files and pillar. */
  issuerWaitMs: MINUTE,
  comparedFilesMax: 5000,
  siteComparisonMinMs: 10 * SECOND,
  /** Files and folders in one `muster cp`. Their names and hashes are its arguments. */
  sentFilesMax: 2000,
  fileRecvMaxBytes: 100 * MiB,
  fileRecvMinionQuotaBytes: 1024 * MiB,
  fileRecvQuotaBytes: 10_240 * MiB,
  /** Files and folders. A master counts them all at the first push after its start. */
  pushedFilesPerMinion: 10_000,
  pushedFilesMax: 250_000,
  /** Of one command's output, and of one return. The command line holds a return whole to print it. */
  largeResultMaxBytes: 256 * MiB,
  /** Large results on a minion that no master has taken. Past it, the minion refuses new jobs. */
  spoolMaxBytes: 2048 * MiB,
  /** What one transfer may have in flight. Raising it fills a long link, and lets more queue ahead of a heartbeat. */
  transferWindowBytes: MiB,
  transfersPerLink: 8,
  /** How many files a master or relay sends at once. Raising it costs memory: a window for each. */
  sendsMax: 32,
  /** How many results and pushed files a master pulls at once. */
  pullsMax: 16,
  transferStallMs: MINUTE,

  // A job's life
  jobMaxDepth: 4,
  openJobsMax: 10_000,
  openJobMaxAgeMs: 30 * DAY,
  /** Each retry names those before it, in its record and in its envelopes. */
  retriesPerJobMax: 100,
  /** Lowering it resends to minions that are only slow; raising it delays a job that gossip lost. */
  resendMs: SECOND,
  /** The default start deadline gains `fanOutPerTargetMs` for each target past the free ones, up to `fanOutMaxMs`. */
  fanOutFreeTargets: 100,
  fanOutPerTargetMs: 4,
  fanOutMaxMs: 85 * SECOND,
  /** Past its deadline, how long a target is not called lost while other answers are ahead of its own. */
  unreadMaxMs: 10 * MINUTE,
  retryMaxMs: MINUTE,
  /** A job that ends sooner sends its result and no "running" report. */
  runningReportMs: 100,
  waitingJobsMax: 1000,
  /** Jobs for a whole site that wait on a minion for the site's key. */
  sealedOffersMax: 32,
  inboxMaxEntries: 50_000,
  outboxMaxBytes: 256 * MiB,
  outputTailMaxChars: 256 * KiB,
  /** Lowering it tightens the bound on clock drift, and costs the masters more signatures. */
  clockMaxAgeMs: 15 * MINUTE,
  /** A minion whose clock has stood still for longer may have come from a snapshot. */
  lostTimeMaxMs: SECOND,
  lineageMaxRuns: 16,
  /** Must leave an agent that a copy has pushed off its relay the time to link again. */
  takeOverMs: 2 * SECOND,
  peersWordMaxMs: 30 * SECOND,
  masterLivesMax: 1000,
  writeBacklogMaxBytes: 128 * MiB,
  watchBufferMaxBytes: 32 * MiB,
  recentJobsMax: 100,
  retriedJobsMax: 1000,
  grainsMaxBytes: 256 * KiB,
  askSessionsMax: 100_000,
  askSessionsPerMinion: 1000,

  // Links
  /** Must stay well under the idle time-out of any load balancer on the path. */
  heartbeatMs: 5 * SECOND,
  /** Lowering it finds dead links sooner, and ends more that were only congested. */
  missedHeartbeats: 3,
  dialTimeoutMs: 5 * SECOND,
  /** Raising it lets a slower listener get through a crowd, and lets a silent connection stay for longer. */
  handshakeMaxMs: 30 * SECOND,
  helloTimeoutMs: 10 * SECOND,
  redialMaxMs: 3 * SECOND,
  /** How long a minion that went quiet with its relay or master is expected back, and not yet called down. */
  doubtMs: 10 * SECOND,
  /** Lowering it calls minions down that a crowded relay has yet to let back in. */
  doubtMaxMs: 5 * MINUTE,
  /** Raising it spares the relays while a master is down, and leaves minions longer with one that was retired. */
  lookoutMaxMs: MINUTE,
  helloMaxBytes: 64 * KiB,
  frameMaxBytes: 8 * MiB,
  linkBacklogShedBytes: 16 * MiB,
  linkBacklogMaxBytes: 64 * MiB,
  gossipMaxBytes: MiB,
  /** Topics that one master or relay may subscribe to. A minion has one. */
  gossipTopicsMax: 5000,
  /** Forged messages from one peer in half a minute, which is how long gossipsub remembers each. */
  gossipRefusalsMax: 1000,
  linksMax: 12_000,
  /** Connections that have not said hello. Each takes 14 to 30 KiB, and no time until it is ended and comes again. */
  strangersMax: 16_384,
  /** Connections that have finished Noise but not said hello. Each takes several times the memory of a silent one. */
  keyedStrangersMax: 4096,
  stallsEndedPerSecond: 100,
  strangerMaxBytes: 80 * KiB,
  /** Raising it admits a crowd sooner, and takes more time from the links that are up. */
  handshakesPerRound: 8,
  handshakePauseMs: 5,
  routeMaxHops: 16,

  // Enrolment
  tokenTtlMs: 60 * MINUTE,
  enrolmentsPerSecond: 200,
  candidatesMax: 3000,
  pendingKeysMax: 5000,
  /** How many revocations a minion keeps for a master that is restored, and how many minions of one node keep them. */
  revocationCopiesMax: 256,
  revocationKeepersMax: 32,
  /** Of one roster record of a later release's kind, and of all those that one master has signed. */
  unknownRecordMaxBytes: 64 * KiB,
  unknownRecordsMaxBytes: 4 * MiB,

  // States
  /** Of one file's diff in a state's result. */
  stateDiffMaxChars: 64 * KiB,
  /** How many pillars a master compiles at once. The others wait their turn. */
  pillarCompilesMax: 4,
  pillarCompileMaxMs: MINUTE,
  /** For all the pillars that one target reads. */
  pillarTargetMaxMs: 2 * MINUTE,
  /** How many files of one tree the pillars of one target share in memory. */
  pillarTextsMax: 1000,
  /** How often one pillar is compiled to find the changed grains that choose it. */
  grainTrialsMax: 64,
  /** The items of one list or dict in a pillar that may follow one changed grain. */
  grainEchoMaxItems: 200,
  waitingGrainsMax: 20,
  /** The newest jobs, and among them the newest state runs on the host, that may account for a changed grain. */
  grainJobsSearched: 5000,
  grainStateRunsRead: 3,
  /** Lowering it costs more runs of gpg, and takes a key that was removed out of use sooner. */
  secretRememberedMs: MINUTE,
  secretsRememberedMax: 10_000,
  /** Masking a shorter secret wherever it stands would shred ordinary text. */
  secretMinChars: 4,
  secretLineMinChars: 6,
  secretDigestsMax: 50_000,
  secretDigestsKeptMs: 90 * DAY,
  secretHeldMaxChars: 16 * KiB,
  secretDiffPairsMax: 200,
  gitCommandMaxMs: 10 * MINUTE,
  /** How long a job waits for a remote of which there is no copy, or a minion for a commit that its master lacks. */
  gitWaitMaxMs: 20 * SECOND,
  /** Of one remote. Every job records the commit of each. */
  gitEnvironmentsMax: 2000,
  gitUnusedMaxMs: 60 * MINUTE,
  gitRevisionsMax: 100,
  /** How often a run with `queue=True` looks whether its turn has come. */
  stateQueuePollMs: 200,
  /** States with `parallel` that one run has going at once. */
  parallelStatesMax: 64,
  /** Of a state's source on the web. It is streamed to the data directory. */
  downloadMaxBytes: 8192 * MiB,

  // Returners, logs and the audit trail
  /** Of one text in an audit record, such as a target. */
  auditTextMaxChars: 1000,
  auditRetentionMs: 365 * DAY,
  /** Of each master's records, so that a flood on one deletes no other's. */
  auditMaxBytes: 512 * MiB,
  auditSearchMaxRecords: 100_000,
  logBacklogMaxBytes: MiB,
  /** The lull that a returner waits for. Lowering it writes sooner, and more often in the middle of a job. */
  returnerQuietMs: 500,
  returnerGatherMaxMs: 5 * SECOND,
  returnerBatchMaxItems: 1000,
  returnerBatchMaxBytes: 4 * MiB,
  /** Writes to the master's store that a returner is behind by. Each takes some hundred bytes of memory. */
  returnerBacklogMaxWrites: 200_000,
  returnerTimeoutMs: 30 * SECOND,
  returnerRetryMaxMs: 5 * SECOND,
  returnerLargeWaitMs: 10 * MINUTE,
  /** A master holds an item several times over while it writes it. */
  postgresItemMaxBytes: 128 * MiB,
  etcdItemMaxBytes: 10 * MiB,
  webhookItemMaxBytes: 64 * MiB,

  // Metrics and the dashboard
  metricsConnectionsMax: 1000,
  metricsIdleMs: 30 * SECOND,
  /** Of one job's different results, sent to a page unasked. */
  dashboardResultsMaxChars: 2 * MiB,
  dashboardResultMaxChars: 256 * KiB,
  /** Of streamed output: from all hosts in a second, and so also the most that a page has to take in. */
  dashboardOutputMaxChars: 256 * KiB,
  /** So that the request, which describes each key, fits `apiBodyMaxBytes`. */
  dashboardKeysAtOnce: 2500,
  hostJobsSearched: 500,
  /** Raising it makes a long search take fewer requests, and each look at an open search cost more. */
  jobsSearchedAtOnce: 500,
  jobSearchMaxChars: 1000,

  // The API and logins
  apiBodyMaxBytes: MiB,
  /** Anyone can send such a body, and a MiB of YAML holds the master up for a second. */
  apiAnonymousBodyMaxBytes: 64 * KiB,
  apiCallsMax: 100,
  /** Of `runner_async` and `wheel_async`, running at once. */
  apiAsyncCallsMax: 200,
  apiRequestMaxMs: 30 * SECOND,
  apiConnectionsMax: 2000,
  /** Of the returns in one response, which is held whole. */
  apiReturnsMaxBytes: 256 * MiB,
  sessionMs: 12 * 60 * MINUTE,
  /** pepper logs in on every run, and never out. */
  sessionsPerUser: 2000,
  sessionsMax: 20_000,
  passwordMaxChars: 1024,
  passwordCommandMaxMs: 10 * SECOND,
  passwordCommandsMax: 8,
  loginsWaitingMax: 500,
  loginFailuresFree: 5,
  loginWaitMaxMs: MINUTE,
  loginFailuresMaxAgeMs: 15 * MINUTE,
  loginFailuresKept: 30_000,
  /** Connections of local users to the shared socket. */
  guestConnectionsMax: 500,

  // Events and the reactor
  eventTagMaxChars: 1000,
  eventMaxBytes: 256 * KiB,
  /** A job's events take about 24 bytes a target of this, as their data stays in the job history. */
  eventLogMaxBytes: 256 * MiB,
  eventOutboxMaxEvents: 10_000,
  eventOutboxMaxBytes: 32 * MiB,
  /** From one minion to one master. Raising these lets a minion push others' events out of the log sooner. */
  eventsPerSecond: 50,
  eventBurstMax: 500,
  eventBytesPerSecond: 256 * KiB,
  reactionMaxDepth: 8,
  /** For one reactor file, of the reactions that are third or later in a chain. It stops a loop that fans out. */
  chainedReactionsPerMinute: 500,
  reactionRunnersMax: 100,
  /** No one waits for a reaction, so it can wait for a minion that is only just linking. */
  reactionHoldMs: 30 * SECOND,
  reactorRenderMaxMs: MINUTE,

  // The mine and schedules
  /** The size of one minion's mine. Every master holds every minion's in memory. */
  mineMaxBytes: 256 * KiB,
  /** For each site: the names and `allow_tgt` of which a master remembers whether the site may read them. */
  mineVerdictsMax: 10_000,
  scheduleMaxJobs: 1000,
  /** Results that no master has taken: how many of one scheduled job, and how many bytes of all. */
  scheduledResultsMax: 10_000,
  scheduledResultsMaxBytes: 128 * MiB,
  /** Raising it empties a backlog sooner over a long link, and makes a fleet's return heavier on its master. */
  scheduledResultsAtOnce: 16,
  /** Lowering it brings a pillar's schedule to idle minions sooner, and costs the masters more compiling. */
  pillarRefreshMs: 60 * MINUTE,
  pillarRefreshGapMs: 100,

  // Control socket
  controlFrameMaxBytes: 64 * MiB,
  /** How long a client may take to send its request. */
  controlRequestMs: 30 * SECOND,
  /** A streamed line that grows past this is printed in pieces. */
  streamLineMaxBytes: 64 * KiB,
} as const
