/** What the ledger must hear. While the daemon is away it waits on disk, in order, and so outlives this process. */
import { randomUUID } from "node:crypto";
import { mkdir, readdir, readFile, rename, rm, writeFile } from "node:fs/promises";
import { join } from "node:path";
import { type Api, pause, RETRY_MS } from "./api.js";
import { Away, messageOf, Refused } from "./errors.js";

/** A request that is safe to repeat. */
export interface Report {
  path: string;
  json?: object;
  /** The bytes of a file, in Base64. */
  file?: string;
  /** Less to ask for if `json` is refused, since the work runs, or has run, regardless. */
  otherwise?: object;
}

export class Reports {
  /** How many reports this process has saved, and how many of those it knows to have gone. */
  #saved = 0;
  #sent = 0;
  #lastSavedAt = 0;
  #saving: Promise<unknown> = Promise.resolve();
  #sending?: Promise<void>;
  readonly #timer = setInterval(() => this.#sendSaved(), RETRY_MS).unref();

  constructor(
    private readonly api: Api,
    private readonly dir: string,
    private readonly warn: (message: string) => void,
  ) {}

  /** Resolves with the daemon's answer, or with nothing if the report was saved for later. */
  async send<T>(report: Report): Promise<T | undefined> {
    if (this.#sent === this.#saved) {
      try {
        return await this.#deliver(report);
      } catch (error) {
        if (!canPass(error)) throw error;
        this.warn(`${messageOf(error)}; reports wait in ${this.dir}`);
      }
    }
    const saved = this.#saving.then(() => this.#save(report));
    this.#saving = saved.catch((error) => this.warn(`a report is lost, since it cannot be saved: ${messageOf(error)}`));
    this.#saved++;
    await this.#saving;
    return undefined;
  }

  /** Resolves once nothing that this process has saved is still waiting. */
  async allSent(signal: AbortSignal): Promise<void> {
    while (this.#sent < this.#saved) await pause(RETRY_MS, signal);
  }

  async close(): Promise<void> {
    clearInterval(this.#timer);
    await this.#sending;
    await this.#sendSaved();
  }

  async #deliver<T>({ path, json, file, otherwise }: Report): Promise<T> {
    if (file !== undefined) return this.api.call("PUT", path, { body: Buffer.from(file, "base64") });
    try {
      return await this.api.call("POST", path, { body: json });
    } catch (error) {
      if (!otherwise || canPass(error)) throw error;
      const answer = await this.api.call<T>("POST", path, { body: otherwise });
      this.warn(`a task is recorded, but not all as given: ${messageOf(error)}`);
      return answer;
    }
  }

  async #save(report: Report): Promise<void> {
    // The names sort in the order of saving, even within a millisecond.
    this.#lastSavedAt = Math.max(this.#lastSavedAt + 1, Date.now() * 1000);
    const path = join(this.dir, `${this.#lastSavedAt}-${randomUUID()}`);
    await mkdir(this.dir, { recursive: true, mode: 0o700 });
    await writeFile(path, JSON.stringify(report), { mode: 0o600, flush: true });
    await rename(path, `${path}.json`);
  }

  /** Sends what any process has left in the folder, and leaves the rest for next time if the daemon is still away. */
  #sendSaved(): Promise<void> {
    this.#sending ??= this.#sendAll()
      .catch((error) => {
        if (!canPass(error)) this.warn(`cannot send the reports in ${this.dir}: ${messageOf(error)}`);
      })
      .finally(() => {
        this.#sending = undefined;
      });
    return this.#sending;
  }

  async #sendAll(): Promise<void> {
    do {
      const saved = this.#saved;
      await this.#saving;
      const names = (await readdir(this.dir).catch(ignoreMissing)) ?? [];
      for (const name of names.filter((it) => it.endsWith(".json")).sort()) await this.#sendFile(join(this.dir, name));
      this.#sent = saved;
    } while (this.#sent < this.#saved);
  }

  async #sendFile(path: string): Promise<void> {
    // Another process may have sent it by now.
    const text = await readFile(path, "utf8").catch(ignoreMissing);
    if (text === undefined) return;
    try {
      await this.#deliver(JSON.parse(text));
      await rm(path, { force: true });
    } catch (error) {
      if (canPass(error)) throw error;
      this.warn(`${path}.rejected cannot be recorded: ${messageOf(error)}`);
      await rename(path, `${path}.rejected`).catch(ignoreMissing);
    }
  }
}

/** A revoked token is no fault of the report, which can go with the next one. */
function canPass(error: unknown): boolean {
  return error instanceof Away || (error instanceof Refused && error.code === "unauthorized");
}

function ignoreMissing(error: NodeJS.ErrnoException): undefined {
  if (error.code !== "ENOENT") throw error;
}
