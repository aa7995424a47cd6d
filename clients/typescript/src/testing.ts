/** A chat for a bot's own tests: the real daemon, in a temporary folder, and no platform. */
import { EventEmitter, once } from "node:events";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { Account } from "./account.js";
import { Bell, type StartOptions } from "./bell.js";
import type { ChatAnswer, Outgoing, Role, Settlement, TaskOptions } from "./models.js";

const CHAT = "user:tester";

/** A message that would have been sent or edited. */
export interface Sent extends Outgoing {
  messageId: string;
  /** The content of its `file`. */
  bytes?: Buffer;
}

export class TestChat {
  /** Every message and edit so far, oldest first. */
  readonly sent: Sent[] = [];
  /** The options of a task that was asked for in this chat. */
  readonly askedIn: TaskOptions = {
    requesterOrigin: { channel: "test", accountId: "default", to: CHAT },
    requesterUserId: "tester",
    notifyPolicy: "state_changes",
    via: "direct",
  };
  /** The role of the person in this chat. */
  role: Role = "member";
  readonly #account: Account;
  readonly #arrivals = new EventEmitter().setMaxListeners(0);

  private constructor(
    readonly bell: Bell,
    readonly stateDir: string,
  ) {
    const declared = { edits: true, buttons: true, files: true, maxCaption: 1000 };
    this.#account = bell.host({
      channel: "test",
      declared,
      send: async (message, bytes) => this.#keep(message, bytes),
    });
  }

  static async start(options?: StartOptions): Promise<TestChat> {
    const stateDir = await mkdtemp(join(tmpdir(), "taskbell-"));
    const chat = new TestChat(await Bell.start(stateDir, options), stateDir);
    await chat.#account.declared();
    return chat;
  }

  /** Resolves with the first message whose text has `text`, once there is one. */
  async waitFor(text: string | RegExp, timeoutMs = 30_000): Promise<Sent> {
    const signal = AbortSignal.timeout(timeoutMs);
    const matches = (it: Sent) => (typeof text === "string" ? it.text.includes(text) : it.text.search(text) >= 0);
    for (;;) {
      const found = this.sent.find(matches);
      if (found) return found;
      await once(this.#arrivals, "message", { signal }).catch(() => {
        throw new Error(`no message has ${text}; these were sent:\n${this.sent.map((it) => it.text).join("\n\n")}`);
      });
    }
  }

  /** Types a command, such as `/tasks`. */
  command(text: string): Promise<ChatAnswer> {
    return this.#account.command({ ...this.#person, text });
  }

  /** Presses the first button of `message` whose label has `label`. */
  press(message: Pick<Sent, "buttons">, label: string): Promise<ChatAnswer> {
    const button = message.buttons.flat().find((it) => it.label.includes(label));
    if (!button) throw new Error(`the message has no button ${label}`);
    return this.#account.command({ ...this.#person, button: button.action });
  }

  reply(message: Sent, text: string): Promise<ChatAnswer> {
    return this.#account.command({ ...this.#person, text, replyToId: message.messageId });
  }

  async close(): Promise<void> {
    await this.bell.close();
    await rm(this.stateDir, { recursive: true });
  }

  get #person() {
    return { to: CHAT, userId: "tester", role: this.role };
  }

  #keep(message: Outgoing, bytes?: Buffer): Settlement {
    const messageId = String(message.messageId ?? this.sent.length + 1);
    this.sent.push({ ...message, messageId, bytes });
    this.#arrivals.emit("message");
    return { result: "sent", messageId };
  }
}
