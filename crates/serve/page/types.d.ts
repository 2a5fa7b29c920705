/** What a server has sent. It may have any shape, so each use has to hold up under all of them. */
type Foreign = any;

type Child = Node | string | number | false | null | undefined | Child[];
type Severity = "error" | "warning" | "note";
type Kind = "tools" | "resources" | "resourceTemplates" | "prompts";
type Verb = "call" | "read" | "prompt";

interface Finding {
  rule: string;
  severity: Severity;
  subject: string;
  subjects: string[];
  message: string;
  help: string;
  spec: string | null;
  evidence: string[];
}

interface State {
  version: number;
  recording: string | null;
  servers: { name: string; target: string }[];
  server: number;
  protocol: string;
  status: "connecting" | "open" | "paused" | "failed";
  trouble: Finding[];
  login: string | null;
  catalogue: number;
  questions: Record<string, { method: string; params: Foreign }>;
  progress: Record<string, Foreign>;
}

interface Offer extends Record<Kind, Foreign[]> {
  implementation: string | null;
  instructions: Foreign;
  capabilities: Foreign;
  revision: string;
  transport: string;
  tokens: Record<string, number>;
  problems: string[];
}

interface Row {
  n: number;
  ms: number;
  connection: number;
  kind: "request" | "response" | "error" | "notification" | "stderr" | "http" | "invalid" | "event";
  from: "client" | "server" | "";
  label: string;
  summary: string;
  answers?: [request: number, ms: number];
  fault?: string;
  marks?: [row: number, rule: string, severity: Severity][];
  /** These two are filled in by the page. */
  breaches?: { rule: string; severity: Severity }[];
  answeredBy?: number;
}

interface Action {
  verb: Verb;
  name: string;
  arguments: string;
}

interface Outcome {
  sent: Foreign;
  text?: string | null;
  json?: Foreign;
  error?: string;
  code?: Foreign;
  ms: number;
  /** The first row of the traffic that belongs to it. */
  row: number;
}

/** What was answered while a call went on, as a suite writes it. */
interface Answers {
  elicitation: unknown[];
  /** `null` is a refusal. */
  sampling: (string | null)[];
}

interface Field {
  element: HTMLElement;
  /** `undefined` leaves it out. */
  read(): unknown;
}

interface Failure {
  message: string;
  line: number;
  source: string;
  step?: string;
  expected?: string;
  actual?: string;
  diff?: string[];
  evidence?: string[];
  help?: string;
}

interface Case {
  name: string;
  file: string | null;
  status: "passed" | "failed" | "skipped" | "error";
  duration_ms: number;
  reason?: string;
  failures?: Failure[];
  stderr?: string[];
  reproduce?: string;
}

interface Report {
  outcome: "passed" | "failed" | "no-verdict";
  cases: Case[];
  findings: Finding[];
  remarks?: string[];
  stats: { duration_ms: number };
}

interface JSON {
  rawJSON?(text: string): unknown;
  isRawJSON?(value: unknown): boolean;
}
