/** What is wrong with the plugin just now, in the gateway's log and in a file that `taskbell doctor` reads. */
import { mkdir, rm, writeFile } from "node:fs/promises";
import { dirname } from "node:path";
import type { PluginLogger } from "openclaw/plugin-sdk/plugin-entry";
import { messageOf } from "#taskbell";

export class Faults {
  readonly #byWork = new Map<string, string>();
  #saving = Promise.resolve();

  constructor(
    private readonly file: string,
    private readonly logger: PluginLogger,
  ) {
    this.#save();
  }

  /** Never throws. A failure stands as a fault until the same kind of work succeeds. */
  async attempt<T>(what: string, work: () => T): Promise<Awaited<T> | undefined> {
    try {
      const result = await work();
      if (this.#byWork.delete(what)) this.#save();
      return result;
    } catch (error) {
      const fault = `cannot ${what}: ${messageOf(error).replace(/\s+/g, " ").slice(0, 500)}`;
      if (this.#byWork.get(what) !== fault) this.logger.error(`taskbell: ${fault}`);
      this.#byWork.set(what, fault);
      this.#save();
      return undefined;
    }
  }

  #save(): void {
    const write = async () => {
      if (this.#byWork.size === 0) return rm(this.file, { force: true });
      await mkdir(dirname(this.file), { recursive: true, mode: 0o700 });
      await writeFile(this.file, [...this.#byWork.values()].join("\n"), { mode: 0o600 });
    };
    this.#saving = this.#saving.then(write).catch((error) => this.logger.warn(`taskbell: ${messageOf(error)}`));
  }
}
