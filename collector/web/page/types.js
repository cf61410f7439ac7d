// The shapes of the collector's answers; see collector/web/answers.h.

/** @typedef {"unhealthy" | "unknown" | "degraded" | "healthy" | "away"} State */
/** @typedef {{count: number, list: string}} NodeSet */

/**
 * @typedef {object} Answer
 * @property {string} banner
 * @property {string} brake Why it is on.
 * @property {string} error
 * @property {Fleet} [fleet]
 * @property {NodeDetail} [node]
 */

/**
 * @typedef {object} Fleet
 * @property {number} total Of the nodes that were searched for.
 * @property {{state: State, count: number}[]} counts
 * @property {Cell[]} map
 * @property {NodeSet} absent Searched for, and not in the fleet. If they are many, only their count.
 * @property {NodeSet} chosen By verdict and code. What follows is about these.
 * @property {{verdict: State, code: string, nodes: NodeSet, age: string}[]} incidents
 * @property {Cause[]} causes
 * @property {number} moreCauses Left out, since they are not among any node's worst.
 * @property {{what: string, nodes: NodeSet}[]} groups
 * @property {string} stale
 * @property {Events} events
 */

/** @typedef {{name: string, state: State, note?: string, faded?: boolean}} Cell */

/**
 * @typedef {object} Cause
 * @property {State} verdict
 * @property {string} code
 * @property {NodeSet} nodes
 * @property {{node: string, device: string, others: number, age: string, message: string}[]} cases
 * @property {string[]} actions
 */

/** @typedef {{loading: boolean, lines: EventLine[]}} Events */

/**
 * @typedef {object} EventLine
 * @property {string} time
 * @property {string} age
 * @property {string} node
 * @property {string} subject
 * @property {State | ""} verdict
 * @property {string} what
 * @property {string} code
 * @property {string} device
 * @property {string} by
 * @property {string} message
 */

/**
 * @typedef {object} NodeDetail
 * @property {string} name
 * @property {State} verdict
 * @property {string[]} facts
 * @property {Finding[]} findings
 * @property {string[]} draining
 * @property {Gpu[]} gpus
 * @property {string} gpusAge
 * @property {Benchmark[]} benchmarks
 * @property {Events} events
 */

/**
 * @typedef {object} Finding
 * @property {State} verdict
 * @property {string} code
 * @property {string} device
 * @property {string} message
 * @property {string} action
 * @property {string} age
 * @property {string} job
 * @property {string[]} evidence
 */

/**
 * As in `vitals node --format json`, with `name` and `verdict` added.
 * @typedef {object} Gpu
 * @property {string} name
 * @property {State | ""} verdict The worst finding against it.
 * @property {string} [uuid]
 * @property {string} [pci_address]
 * @property {number} [temperature_celsius]
 * @property {number} [power_draw_watts]
 * @property {number} [gpu_util_percent]
 * @property {number} [memory_used_bytes]
 * @property {number} [memory_total_bytes]
 * @property {number} [sm_clock_mhz]
 * @property {number} [ecc_volatile_correctable]
 * @property {number} [ecc_volatile_uncorrectable]
 */

/**
 * @typedef {object} Benchmark
 * @property {string} category
 * @property {string} name
 * @property {string} unit
 * @property {string} age
 * @property {string} note
 * @property {Figure[]} figures
 * @property {Figure} worst The lowest outlier, or else the lowest.
 * @property {Peers} [peers] Those of the worst.
 */

/** @typedef {{device: string, peer: string, value: number, outlier: boolean}} Figure */

/**
 * @typedef {object} Peers
 * @property {number} count
 * @property {number} median
 * @property {number[]} quantiles The least, then every 5% up to the greatest.
 */

/** @typedef {{error: string, chart?: Chart}} Utilization */

/**
 * Times are in seconds since 1970.
 * @typedef {object} Chart
 * @property {number} since
 * @property {number} until
 * @property {number} step
 * @property {boolean} sampled Only evenly spaced parts of the range were read.
 * @property {{resource: string, points: Point[]}[]} series
 * @property {{name: string, start: number, end: number}[]} phases
 */

/** @typedef {[time: number, mean: number, least: number, most: number]} Point */

export {};
