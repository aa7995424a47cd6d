/** Requests to the daemon, and trying them again while it is away. */
import { setTimeout as sleep } from "node:timers/promises";
import { Away, messageOf, Refused } from "./errors.js";
import type { Models } from "./models.js";

const ANSWER_WITHIN_MS = 10_000;
export const RETRY_MS = 1000;

export type Method = "GET" | "POST" | "PUT" | "DELETE";

export interface Address {
  url: string;
  token: string;
}

/** Where the daemon is. A local one moves to another port at each start. */
export interface Locator {
  address(): Promise<Address>;
  /** Hears that nothing at the address took the request. */
  lost?(): void;
  close?(): Promise<void>;
}

export interface RequestOptions {
  /** JSON, or the bytes of a file. */
  body?: object;
  /** How many seconds the daemon may wait for something to answer with. */
  wait?: number;
  signal?: AbortSignal;
}

/** A path with its values escaped: route`tasks/${id}/finish`. */
export function route(parts: TemplateStringsArray, ...values: string[]): string {
  return String.raw(parts, ...values.map(encodeURIComponent));
}

export class Api {
  readonly #locator: Locator;

  constructor(locator: Locator) {
    this.#locator = locator;
  }

  /** Calls `/v1/{path}` once. It throws {@link Refused} or {@link Away}. */
  async call<T>(method: Method, path: string, options: RequestOptions = {}): Promise<T> {
    return JSON.parse((await this.bytes(method, path, options)).toString());
  }

  /** As {@link call}, until the daemon answers or `signal` aborts. The request must be safe to repeat. */
  async insist<T>(method: Method, path: string, options: RequestOptions & { signal: AbortSignal }): Promise<T> {
    for (;;) {
      try {
        return await this.call(method, path, options);
      } catch (error) {
        if (!(error instanceof Away)) throw error;
      }
      await pause(RETRY_MS, options.signal);
    }
  }

  async bytes(method: Method, path: string, options: RequestOptions = {}): Promise<Buffer> {
    const { body, wait = 0, signal } = options;
    signal?.throwIfAborted();
    const payload = body instanceof Uint8Array ? body : JSON.stringify(body);
    // Not AbortSignal.any, which on Node 20 leaks into a signal that lives long.
    const request = new AbortController();
    const abort = () => request.abort(new Error("it did not answer in time"));
    const timer = setTimeout(abort, ANSWER_WITHIN_MS + wait * 1000);
    signal?.addEventListener("abort", abort);
    try {
      const { url, token } = await this.#locator.address();
      const response = await fetch(`${url}/v1/${path}${wait ? `?wait=${wait}s` : ""}`, {
        method,
        headers: { authorization: `Bearer ${token}` },
        body: payload,
        signal: request.signal,
      });
      return await this.#read(response);
    } catch (error) {
      signal?.throwIfAborted();
      if (error instanceof Refused) throw error;
      this.#locator.lost?.();
      const cause = error instanceof Error && error.cause ? error.cause : error;
      throw new Away(`the daemon is away: ${messageOf(cause)}`, { cause });
    } finally {
      clearTimeout(timer);
      signal?.removeEventListener("abort", abort);
    }
  }

  async #read(response: Response): Promise<Buffer> {
    const answer = Buffer.from(await response.arrayBuffer());
    if (response.ok) return answer;
    // A proxy in front of a daemon that is down answers in words of its own.
    if (!response.headers.get("content-type")?.includes("problem+json")) throw new Error(`HTTP ${response.status}`);
    const problem: Models["Problem"] = JSON.parse(answer.toString());
    if (problem.code === "unauthorized") this.#locator.lost?.();
    throw ["unavailable", "too_slow"].includes(problem.code) ? new Error(problem.detail) : new Refused(problem);
  }
}

/** Sleeps, and throws the signal's own reason if that comes first. */
export async function pause(ms: number, signal: AbortSignal): Promise<void> {
  await sleep(ms, undefined, { signal }).catch(() => signal.throwIfAborted());
}
