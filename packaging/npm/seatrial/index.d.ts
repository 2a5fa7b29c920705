/** The path of the binary for this platform, or the one that SEATRIAL_BINARY names. */
export function binary(): string;

export interface Options {
  cwd?: string;
}

/** It ends even if this process is killed. */
export interface Running {
  url: string;
  /** Rejects if the server crashed or broke a rule, or the mock had no reply for a call. */
  stop(): Promise<void>;
}

/** Starts an HTTP server. The words are those of `seatrial with`, such as `["-s", "orders-http"]`. */
export function server(words: string[], options?: Options): Promise<Running>;

/** The words are those of `seatrial mock`: its files, and options such as `--fault`. */
export function mock(words: string[], options?: Options): Promise<Running>;

/** The words are those of `seatrial proxy`: its options, and the server. */
export function proxy(words: string[], options?: Options): Promise<Running>;
