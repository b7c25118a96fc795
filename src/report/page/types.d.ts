// The data that the C code writes into a page. Times are microseconds, and sizes bytes.

/** Devices of one tier, rail and plane that are drawn as one. */
interface Box {
  tier: number;
  rail: number | null;
  plane: number | null;
  part: number;
  count: number;
  first: string;
  last: string;
}

type Line = [
  box: number,
  otherBox: number,
  cables: number,
  meanUtilization: number,
  mostUtilization: number,
  hasFault: boolean,
];

/** Each end is a GPU's number or the operator's name for a NIC. The job is -1 if several sent between the two. */
type Sharer = [from: number | string, to: number | string, thousandths: number, job: number];

type Link = [
  port: number,
  line: number,
  name: string,
  bitsPerSecond: number,
  bytes: number,
  utilization: number,
  mostQueue: number,
  paused: number,
  dropped: number,
  pairs: number,
  sharers: Sharer[],
  faults: number[],
];

interface Fabric {
  boxes: Box[];
  lines: Line[];
  links: Link[];
  bottleneck: number | null;
  /** Sharers come from one packet, or on the flow engine one flow, in this many. 0 if they were not recorded. */
  sampling: number;
  /** `links` holds at least the whole fabric's so many busiest. */
  ranked: number;
  /** `busyCount` links of the whole fabric have a utilization of at least `busyFrom`. */
  busyFrom: number;
  busyCount: number;
}

type Column = "bytes" | "queue" | "paused" | "pauses" | "marks" | "drops" | "trims" | "payload";

/** A column is absent if the engine has no such thing, and lacks its last zeros. `paused` is in picoseconds. */
type Track = { port: number | null } & { [name in Column]?: number[] };

interface Series {
  origin: number;
  width: number;
  bins: number;
  /** Waits that the bins leave out. Each one's place is counted without the earlier ones. */
  skips: [at: number, length: number][];
  /** The first is the whole fabric. */
  tracks: Track[];
}

interface Fault {
  name: string;
  at: number;
  /** At most the run's end, so it is not after `at` for a fault that came too late. */
  until: number;
  /** The link to show for it. */
  port: number | null;
  /** With no other fault, on the job that it cost most, if that was measured. A null cost is a stall. */
  effect: { job: number; cost: number | null } | null;
}

/** A fault in a chart, on that chart's clock. */
interface FaultSpan {
  label: string;
  name: string;
  at: number;
  until: number;
}

interface Stage {
  stage: number;
  compute: number;
  exposed: number;
  /** For its first rank: percentages of compute and of communication, in turns. */
  slices: number[];
}

interface TrainedModel {
  /** In a second; 0 if the job did not finish, as is `mfu`. */
  tokensPerGpu: number;
  mfu: number;
  /** Bytes on the fullest GPU. */
  memory: [weights: number, gradients: number, optimizer: number, activations: number];
  /** 0 for no limit. */
  capacity: number;
  fits: boolean;
}

/** Times are means over the ranks. */
interface Step {
  compute: number;
  bubble: number;
  traffic: [kind: string, exposed: number, bytes: number][];
  model?: TrainedModel;
  /** For profiler traces: how long the same work took when it was recorded. */
  recorded?: number;
}

/** The slowdowns of flows of about one size. */
type SizeGroup = [bytes: number, median: number, p99: number, flows: number];

interface Job {
  name: string;
  stalled: string | null;
  time: number;
  bound: number;
  bytes: number;
  /** For a job that did not finish: what `bytes` would have come to. */
  allBytes?: number;
  /** For a job of plain flows. */
  flows?: [finished: number, all: number];
  /** The job is past the limit for charts. */
  uncharted?: boolean;
  /** Evenly spaced quantiles of the finished flows' times, up to the greatest. */
  completion?: number[];
  slowdown?: SizeGroup[];
  step?: Step;
  stages?: Stage[];
  goodput?: Goodput;
}

/** As in result.json, so its times are seconds. */
interface Goodput {
  share: number;
  interruptions_per_day: number;
  checkpoint_interval_s: number | null;
  lost: Record<string, number>;
  failures: Failures[];
}

interface Failures {
  kind: string;
  parts: number;
  per_day: number;
  crashes_per_day: number;
  pause_s: number;
  speed_lost: number;
}

interface PauseTree {
  root: string;
  links: number;
  branches: [link: string, paused: number][];
  victims: string[];
}

type Spread = [least: number, mean: number, most: number];

/** A value, or its range within a merged row. `typical` is the last window or rate, or the mean round trip. */
type Level = number | [min: number, max: number, typical: number] | null;

/** The window is null while it is unlimited, and the round trip where none was measured. */
interface SenderTrace {
  number: number;
  rows: [time: number, window: Level, bitsPerSecond: Level, roundTrip: Level][];
}

interface Senders {
  /** The rows' times count from here. */
  origin: number;
  /** The queue pairs that sent anything. `pairs` may leave out the later ones. */
  count: number;
  pairs: SenderTrace[];
}

interface Followed {
  senders: Senders;
  name: string;
  pathCount: number;
  lost: number;
  sampling: number;
  paths: { packets: number; delay: Spread; hops: { link: string; delay: Spread; queue: Spread }[] }[];
}

interface Run {
  kind: "run";
  setting: {
    hosts: number;
    gpus: number;
    /** The GPUs of an NVLink domain, or 0 if a domain is a host. */
    domain: number;
    switches: number;
    cables: number;
    faults: number;
    stack: string;
    parts: string[];
    engine: string;
    estimates: boolean;
  };
  packets: Record<string, number>;
  jobs: Job[];
  fabric: Fabric;
  series: Series | null;
  faults: Fault[];
  drops: [link: string, reason: string, packets: number][];
  pauseTrees: PauseTree[];
  followed: Followed[];
}

interface SearchedDesign {
  slowdown: number;
  tokens: number;
  time: number;
  cost: number | null;
  options: string;
}

interface Search {
  kind: "search";
  /** The headings, and then each row. The first `choices` columns say what a row is. */
  cells: string[][];
  choices: number;
  rows: SearchedDesign[];
  beaten: SearchedDesign[];
  rejected: [count: number, why: string, example: string][];
}

type Measure = "tokens_per_second" | "busbw_GBps" | "p99_slowdown" | "time_us";
type Quantity = "number" | "share" | "size" | "rate" | "time";
/** A comparison's measure over the seeds. */
type Score = [mean: number, least: number, most: number];

interface ComparedRow {
  values: string[];
  /** The values again, for the keys that have a quantity. */
  numbers: number[];
  status: "completed" | "stalled" | "invalid";
  /** Null unless it completed. */
  score: Score | null;
  time: number;
  bytes: number;
  /** Empty unless its flows arrive over time. */
  slowdown: SizeGroup[];
  cost: number | null;
  cause: string | null;
  engine: string | null;
  oversubscription: string;
  /** Why it did not complete, whether it is tied, and the warnings that not every row has. */
  notes: string[];
}

interface Comparison {
  kind: "compare";
  seeds: number;
  total: number;
  measure: Measure;
  keys: string[];
  /** For each key, what its values are; null unless all are numbers. */
  quantities: (Quantity | null)[];
  rows: ComparedRow[];
}

interface Explanation {
  kind: "explain";
  /** Bus bandwidth is this times size over time. */
  busFactor: number;
  /** `fitted` is 0 without a fit; `variant` is the row's type, operation and root. A failed test may have no rows. */
  rows: [size: number, measured: number, predicted: number, fitted: number, variant: string][];
}

/** `hosts` index the study's. `share` is of the expected bandwidth, and 0 if it failed. `suspect` is -1 for none. */
type HostTest = [hosts: number[], share: number, bandwidth: number, isSlow: boolean, suspect: number, file: string];

interface PairStudy {
  kind: "pairs";
  /** Hosts of one segment share their leaves. */
  hosts: [name: string, segment: number][];
  tests: HostTest[];
  suspects: string[];
}

/** `steps` go from the greatest scale to the least. */
interface Unit {
  /** The symbol for a scale of 1, which is how the data holds its values. */
  base: string;
  steps: [scale: number, symbol: string][];
}

interface Axis {
  title: string;
  unit: Unit;
  log?: boolean;
  /** For a result that designs are judged by. */
  isLessBetter?: boolean;
  /** What to show, in place of the round numbers that cover the values. */
  range?: [number, number];
}

interface Curve {
  name: string;
  points: [x: number, y: number][];
  /** With this, each point holds until the next, and the last for so long. */
  step?: number;
  /** Each point holds until the next, however far off that is. */
  held?: boolean;
  /** The indexes of the points that are not joined to the one before. */
  gaps?: Set<number>;
  dots?: boolean;
  /** For each point, its least and greatest value over the seeds. */
  spreads?: [number, number][];
}

interface Bar {
  label: string;
  parts: number[];
  spread?: [number, number];
  note: string;
  tip: string;
}

interface PricedDesign {
  label: string;
  cost: number;
  value: number;
}

/** Of a CSV. Null is an empty cell. */
type Cell = string | number | null;

/** What the arrow keys have reached in a picture: the shape to mark, and the tooltip's words. */
interface Stop {
  node: Element;
  words: string;
}
