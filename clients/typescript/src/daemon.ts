/** The daemon of a state dir: our own child, or one that was up already. */
import { type ChildProcess, spawn } from "node:child_process";
import { once } from "node:events";
import { readFile } from "node:fs/promises";
import { createRequire } from "node:module";
import type { Socket } from "node:net";
import { homedir } from "node:os";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { type Address, type Locator, RETRY_MS } from "./api.js";

/** What the binary says when another daemon holds the state dir. */
const TAKEN = "already running";
const JOIN_WITHIN_MS = 10_000;
/** Starting a process blocks the event loop, and the longer the larger the bot is. */
const LONGEST_PAUSE_MS = 30_000;

/** The `taskbell` program: the one that `TASKBELL_BINARY` names, or else that of this platform's package. */
export function binaryPath(): string {
  const name = `taskbell-${process.platform}-${process.arch}`;
  try {
    return process.env.TASKBELL_BINARY || createRequire(import.meta.url).resolve(`${name}/bin/taskbell`);
  } catch (cause) {
    throw new Error(`the taskbell program is missing; install the package ${name}, or set TASKBELL_BINARY`, { cause });
  }
}

/** Where the `taskbell` command keeps its state. */
export function usualStateDir(): string {
  const { TASKBELL_STATE_DIR, XDG_STATE_HOME } = process.env;
  return TASKBELL_STATE_DIR || join(XDG_STATE_HOME || join(homedir(), ".local/state"), "taskbell");
}

export class Daemon implements Locator {
  #address?: Promise<Address>;
  #isLocating = false;
  #isClosed = false;
  #failures = 0;
  #child?: ChildProcess;

  /** With no `config`, the daemon looks for the user's own. */
  constructor(
    private readonly binary: string,
    private readonly stateDir: string,
    private readonly config: string | undefined,
    private readonly warn: (message: string) => void,
  ) {}

  address(): Promise<Address> {
    this.#address ??= this.#locate();
    return this.#address;
  }

  lost(): void {
    if (!this.#isLocating && !this.#child) this.#address = undefined;
  }

  async close(): Promise<void> {
    this.#isClosed = true;
    const child = this.#child;
    if (!child) return;
    child.ref();
    child.stdin?.end();
    await once(child, "exit");
  }

  /** The state dir's lock decides who runs the daemon, so we try to, and join whoever beat us to it. */
  async #locate(): Promise<Address> {
    if (this.#isClosed) throw new Error("this Bell is closed");
    this.#isLocating = true;
    try {
      const url = await this.#spawn().catch((error: Error) => {
        if (!error.message.includes(TAKEN)) throw error;
        return this.#join();
      });
      const token = await this.#read("api-token");
      this.#isLocating = false;
      this.#failures = 0;
      return { url, token };
    } catch (error) {
      // Until then every request gets this failure, so a daemon that cannot start is not started for each.
      const pause = Math.min(RETRY_MS * 2 ** this.#failures++, LONGEST_PAUSE_MS);
      setTimeout(() => {
        this.#isLocating = false;
        this.#address = undefined;
      }, pause).unref();
      throw error;
    }
  }

  /** Resolves with the address that the child prints when it is ready. */
  #spawn(): Promise<string> {
    const { TASKBELL_URL, TASKBELL_API_TOKEN, ...env } = process.env;
    const config = this.config ? ["--config", this.config] : [];
    const child = spawn(this.binary, ["--state-dir", this.stateDir, ...config, "serve", "--child"], {
      env: { TASKBELL_LOG: "warn", ...env },
      // Ctrl-C is for the bot, which may have results to report as it stops. The child ends when its stdin closes.
      detached: true,
    });
    this.#child = child;
    const forget = () => {
      if (this.#child === child) this.#child = undefined;
    };
    return new Promise((resolve, reject) => {
      const complaints: string[] = [];
      const log = createInterface(child.stderr).on("line", (line) => complaints.push(line));
      child.once("error", reject).once("error", forget).once("exit", forget);
      child.once("close", (code, signal) => reject(new Error(complaints.join("\n") || `exit ${code ?? signal}`)));
      createInterface(child.stdout).once("line", (url) => {
        complaints.forEach(this.warn);
        log.removeAllListeners("line").on("line", this.warn);
        for (const handle of [child, child.stdin, child.stdout, child.stderr]) {
          if (!this.#isClosed) (handle as Socket).unref();
        }
        child.once("exit", () => this.#restart());
        resolve(url);
      });
    });
  }

  #restart(): void {
    if (this.#isClosed) return;
    this.warn("the daemon ended, and is started again");
    setTimeout(() => {
      this.lost();
      this.address().catch((error: Error) => this.warn(error.message));
    }, RETRY_MS).unref();
  }

  /** A daemon that is still starting has yet to write its address over the last one's. */
  async #join(): Promise<string> {
    const deadline = Date.now() + JOIN_WITHIN_MS;
    for (;;) {
      try {
        const url = await this.#read("api-url");
        await (await fetch(`${url}/healthz`, { signal: AbortSignal.timeout(JOIN_WITHIN_MS) })).text();
        return url;
      } catch (cause) {
        if (this.#isClosed || Date.now() > deadline) {
          throw new Error(`a daemon holds ${this.stateDir}, but its API does not answer`, { cause });
        }
      }
      await sleep(100);
    }
  }

  async #read(name: string): Promise<string> {
    return (await readFile(join(this.stateDir, name), "utf8")).trim();
  }
}
