/** An account that this program sends for: taskbell keeps its outbox, and the bot keeps its token. */
import { pause, RETRY_MS, route } from "./api.js";
import { messageOf } from "./errors.js";
import type { Button, ChatAnswer, Models, Outgoing, Settlement } from "./models.js";
import type { Link } from "./task.js";

const MARK = "tb:";
/** The daemon has offered the message again by then. */
const SETTLE_WITHIN_MS = 30_000;

export type Command = Omit<Models["ChatCommand"], "channel" | "accountId">;

export interface Host {
  channel: string;
  accountId?: string;
  /** What the platform can do. */
  declared?: Models["Declaration"];
  /** Sends, edits or uploads one message. If it throws, the message may have been posted. */
  send(message: Outgoing, file?: Buffer): Promise<Settlement>;
}

/** What a button carries on the platform. Ours are marked, to tell their presses from the bot's own. */
export function dataOf(button: Button): string {
  return `${button.host ? "" : MARK}${button.action}`;
}

/** The action of a press, if the button was one of ours. */
export function actionOf(data: string | undefined): string | undefined {
  return data?.startsWith(MARK) ? data.slice(MARK.length) : undefined;
}

export class Account {
  readonly channel: string;
  readonly accountId: string;
  /** Resolves when the Bell has closed, and each message in hand is settled. */
  readonly done: Promise<unknown>;
  readonly #link: Link;
  readonly #host: Host;
  readonly #inHand = new Set<Promise<void>>();
  /** The ids of those that are being sent, or have been and are not yet settled. */
  readonly #sending = new Set<string>();
  #declared?: Promise<unknown>;

  /** Use `bell.host`. */
  constructor(link: Link, host: Host) {
    this.channel = host.channel;
    this.accountId = host.accountId ?? "default";
    this.#link = link;
    this.#host = host;
    this.done = this.#serve().then(() => Promise.all(this.#inHand));
  }

  /** Passes on a `/tasks` command, a press or a reply. It never throws: a fault is logged, and is the answer. */
  async command(command: Command): Promise<ChatAnswer> {
    const body = { ...command, channel: this.channel, accountId: this.accountId };
    try {
      await this.declared();
      return await this.#link.api.call("POST", "chat/commands", { body });
    } catch (error) {
      this.#warn(error);
      // People also reply to a message only to talk about it.
      const text = command.replyToId ? "" : "Tasks are not available just now. Try again in a moment.";
      return { text, markdown: text, buttons: [], replace: false, private: true };
    }
  }

  /** Resolves once the daemon knows of the account. */
  async declared(): Promise<void> {
    this.#declared ??= this.#link.api.call("PUT", this.#path, { body: this.#host.declared ?? {} });
    await this.#declared.catch((error) => {
      this.#declared = undefined;
      throw error;
    });
  }

  async #serve(): Promise<void> {
    const { api, closed: signal } = this.#link;
    let lastFault: string | undefined;
    while (!signal.aborted) {
      try {
        await this.declared();
        const { messages } = await api.call<Models["Outbox"]>("GET", `${this.#path}/outbox`, { wait: 25, signal });
        for (const message of messages) {
          // A send that is slow, or a program that stalls, is offered the message again meanwhile.
          if (this.#sending.has(message.id)) continue;
          const handling = this.#handle(message).finally(() => this.#inHand.delete(handling));
          this.#inHand.add(handling);
        }
        lastFault = undefined;
      } catch (error) {
        if (signal.aborted) return;
        if (messageOf(error) !== lastFault) this.#warn(error);
        lastFault = messageOf(error);
        // The daemon that comes back may have a new ledger.
        this.#declared = undefined;
        await pause(RETRY_MS, signal).catch(() => {});
      }
    }
  }

  async #handle(message: Outgoing): Promise<void> {
    this.#sending.add(message.id);
    const body = await this.#send(message);
    const isSent = body.result === "sent";
    // Any other settle can bring the same message straight back.
    if (!isSent) this.#sending.delete(message.id);
    body.reason &&= body.reason.slice(0, 300);
    const path = route`outbox/${message.id}/settle`;
    const { api, closed } = this.#link;
    const signal = AbortSignal.timeout(SETTLE_WITHIN_MS);
    await (closed.aborted ? api.call("POST", path, { body }) : api.insist("POST", path, { body, signal })).catch(
      this.#warn,
    );
    if (isSent) this.#sending.delete(message.id);
  }

  async #send(message: Outgoing): Promise<Settlement> {
    let file: Buffer | undefined;
    try {
      if (message.file) file = await this.#link.api.bytes("GET", route`outbox/${message.id}/file`);
    } catch (error) {
      return { result: "retry", reason: messageOf(error) };
    }
    try {
      return await this.#host.send(message, file);
    } catch (error) {
      return { result: "unknown", reason: messageOf(error) };
    }
  }

  get #path(): string {
    return route`accounts/${this.channel}/${this.accountId}`;
  }

  readonly #warn = (error: unknown): void => this.#link.warn(`${this.channel}/${this.accountId}: ${messageOf(error)}`);
}

/** Whether a request failed before any of it was sent, so that sending it again cannot repeat a message. */
export function neverConnected(error: unknown): boolean {
  const { code, cause } = (error ?? {}) as NodeJS.ErrnoException;
  const codes = ["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN", "ENETUNREACH", "UND_ERR_CONNECT_TIMEOUT"];
  return codes.includes(code ?? "") || (cause !== undefined && neverConnected(cause));
}
