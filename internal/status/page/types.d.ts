// The answer of GET /status/data, as view.go writes it. Times are RFC 3339.

type Tone = "bad" | "warning" | "waiting" | "good" | "quiet";

interface View {
  now: string; step_seconds: number; user?: string; restricted?: boolean; pooled?: boolean;
  nodes: ServerNode[]; silent_lanes?: number[];
  total: number; troubled: number; waiting: number; tone?: Tone; received?: number[];
  pending_records: number; pending_age_seconds: number; streams: number;
  rows?: Row[]; matches: number; flows?: Flow[]; flow_matches: number;
  table?: Entry; examples?: Example[];
}

interface Verdict { tone: Tone; title: string; text: string; cause?: string; command?: string }
interface Example { door: string; command?: string; address: string }
interface Budget { name: string; used_bytes: number; limit_bytes: number }

interface ServerNode {
  lane: number; host?: string; started?: string; state: "ready" | "draining" | "down" | "silent"; self?: boolean;
  connections: number; bytes_per_second: number; cpu: number; budgets?: Budget[];
}

interface Row {
  name: string; verdict: Verdict; received?: number[]; pending_records: number; pending_age_seconds: number;
  last_commit?: string; rescuing?: number; catalog_trouble?: boolean;
}

interface Flow {
  door: string; user?: string; client: string; topic: string; streams: number;
  records_per_second: number; bytes_per_second: number; refused: number; last_sent: string;
}

interface Entry {
  name: string; location: string; version: number; verdict: Verdict; intake: Intake; output: Output;
  pending_records: number; pending_age_seconds?: number; last_commit?: string;
  watermark?: string; watermark_notice?: string; catalog_entry?: string; catalog_trouble?: string;
  rescuing?: { column: string; type: string; wants: string; values: number; command: string }[];
}

interface Intake {
  exists?: boolean; received?: number[]; held_bytes?: number; backlog_bytes?: number; quota_bytes?: number;
  refusals?: { time: string; reason: string; message: string; client: string; count: number }[];
}

interface Output {
  committed?: number[]; rejected?: number[]; lag_seconds?: number[];
  commits?: { version: number; time: string; rows: number; rescued: number; rejected: number; size_bytes: number; lag_seconds: number }[];
  rejections?: { time: string; offset: number; reason: string; value?: string; size_bytes: number }[];
  columns?: { name: string; type: string; depth?: number; required?: boolean }[]; column_count?: number;
}

/** What a view is built from. Text is always text, and what is not there is left out. */
type Child = Node | string | false | undefined | Child[];
