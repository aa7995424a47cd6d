/** OpenClaw's accounts as taskbell's, who wrote in which chat, and sending through OpenClaw's channels. */
import { mkdtemp, rm, writeFile } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import type { OpenClawConfig, OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import type { ReplyPayload } from "openclaw/plugin-sdk/reply-payload";
import type { Account, Bell, Button, ChatAnswer, Models, Outgoing, Settlement } from "#taskbell";
import { messageOf, neverConnected, route } from "#taskbell";
import { Recent } from "./recent.js";

type Runtime = OpenClawPluginApi["runtime"];
type Adapter = NonNullable<Awaited<ReturnType<Runtime["channel"]["outbound"]["loadAdapter"]>>>;

/** Keeps OpenClaw's accounts apart from those in taskbell's config, which may be other bots. */
const PREFIX = "openclaw";
/** What Telegram leaves of a button's 64 bytes for its command. */
const LONGEST_COMMAND = 58;
/** Marks a command as the press of a button, which unlike a typed one asks before it stops a tree. */
export const PRESS = "+";
/** How a question starts, in every language. */
const QUESTION = "🙋";

/** A conversation, as OpenClaw names it. */
export interface Place {
  channel?: string;
  accountId?: string;
  to?: string;
  threadId?: string | number;
}

/** OpenClaw's name for an account of taskbell's, if it is one of OpenClaw's. */
export function openClawsAccount(accountId: string | null | undefined): string | undefined {
  if (accountId === PREFIX) return "default";
  return accountId?.startsWith(`${PREFIX}-`) ? accountId.slice(PREFIX.length + 1) : undefined;
}

/** OpenClaw writes a chat with or without its channel, its kind and its topic. */
export function isSameChat(one: string, other: string): boolean {
  const bare = (to: string) => to.replace(/^([a-z-]+:)+|:topic:\d+$/g, "");
  return bare(one) === bare(other);
}

export class Chats {
  readonly #accounts = new Map<string, Account>();
  /** By session and message. */
  readonly #senders = new Recent<string>();
  /** By session and sender, since several people's DMs may share a session. */
  readonly #places = new Recent<Place>();
  readonly #questions = new Recent<true>();

  constructor(
    private readonly bell: Bell,
    private readonly runtime: Runtime,
  ) {}

  /** Sends for the accounts in OpenClaw's config, and for any other that we have met before. */
  async registerAll(): Promise<void> {
    for (const [channel, settings] of Object.entries(this.#config.channels ?? {})) {
      if (settings?.enabled === false) continue;
      const named = Object.keys(settings?.accounts ?? {});
      for (const id of named.length ? named : ["default"]) await this.account(channel, id);
    }
    const { accounts } = await this.bell.api.call<Models["Overview"]>("GET", "status");
    for (const { channel, accountId } of accounts) {
      const id = openClawsAccount(accountId);
      if (id) await this.account(channel, id);
    }
  }

  /** There is none for a surface that cannot be written to unasked, such as OpenClaw's web chat. */
  async account(channel: string | undefined, id = "default"): Promise<Account | undefined> {
    const adapter = channel && (await this.runtime.channel.outbound.loadAdapter(channel));
    if (!channel || !adapter) return undefined;
    const key = `${channel} ${id}`;
    const account =
      this.#accounts.get(key) ??
      this.bell.host({
        channel,
        accountId: id === "default" ? PREFIX : `${PREFIX}-${id}`,
        declared: { buttons: hasButtons(adapter), files: adapter.sendMedia !== undefined },
        send: (message, file) => this.#send(channel, id, message, file).catch(settlementOf),
      });
    this.#accounts.set(key, account);
    // If the daemon is away, the account declares itself when that is back.
    await account.declared().catch(() => {});
    return account;
  }

  async originOf(place: Place | undefined): Promise<Models["Origin"] | undefined> {
    const account = place?.to && (await this.account(place.channel, place.accountId));
    if (!place || !account) return undefined;
    return { channel: account.channel, accountId: account.accountId, to: place.to, threadId: place.threadId };
  }

  hear(
    message: { sessionKey?: string; messageId?: string; senderId?: string; threadId?: string | number },
    chat: { channelId: string; accountId?: string; conversationId?: string },
  ): void {
    const { sessionKey, messageId, senderId, threadId } = message;
    if (!senderId) return;
    this.#senders.set(`${sessionKey} ${messageId}`, senderId);
    const place = { channel: chat.channelId, accountId: chat.accountId, to: chat.conversationId, threadId };
    this.#places.set(`${sessionKey} ${senderId}`, place);
  }

  senderOf(sessionKey: string | undefined, messageId: string | number | undefined): string | undefined {
    return this.#senders.get(`${sessionKey} ${messageId}`);
  }

  /** Where that person last wrote to the session, or else where OpenClaw would answer it. */
  placeOf(sessionKey: string, senderId?: string): Place | undefined {
    const heard = this.#places.get(`${sessionKey} ${senderId}`);
    if (heard) return heard;
    const delivery = this.runtime.agent.session.getSessionEntry({ sessionKey })?.delivery;
    return delivery?.kind === "external" ? delivery.context : undefined;
  }

  hasSession(sessionKey: string): boolean {
    return this.runtime.agent.session.getSessionEntry({ sessionKey }) !== undefined;
  }

  /** Has the session's next tasks report to that place. */
  async store(sessionKey: string, senderId?: string): Promise<void> {
    const origin = await this.originOf(this.placeOf(sessionKey, senderId));
    if (!origin) return;
    const { channel: lastChannel, accountId: lastAccountId, to: lastTo, threadId: lastThreadId } = origin;
    const body = { lastChannel, lastAccountId, lastTo, lastThreadId };
    await this.bell.api.call("PUT", route`sessions/${sessionKey}`, { body });
  }

  /** Whether that message of ours asks something. A reply to any other is for the agent. */
  isQuestion(channel: string | undefined, messageId: string): boolean {
    return this.#questions.has(`${channel} ${messageId}`);
  }

  async payloadOf(channel: string, answer: ChatAnswer): Promise<ReplyPayload> {
    return payloadOf(await this.runtime.channel.outbound.loadAdapter(channel), answer);
  }

  /** Straight to the channel. OpenClaw's own queue would try again beside taskbell's, and so tell twice. */
  async #send(channel: string, accountId: string, message: Outgoing, file?: Buffer): Promise<Settlement> {
    const adapter = await this.runtime.channel.outbound.loadAdapter(channel);
    if (!adapter?.sendText) return { result: "retry", reason: `OpenClaw has not loaded ${channel}` };
    const payload = payloadOf(adapter, message);
    const { to, threadId, quiet: silent } = message;
    const replyToId = message.replyToId?.toString();
    const context = { cfg: this.#config, accountId, to, threadId, replyToId, silent, text: payload.text };

    let sent: { messageId: string };
    if (message.file && file && adapter.sendMedia) {
      const folder = await mkdtemp(join(tmpdir(), "taskbell-"));
      const mediaUrl = join(folder, message.file.name);
      try {
        await writeFile(mediaUrl, file);
        sent = await adapter.sendMedia({ ...context, mediaUrl, mediaLocalRoots: [folder] });
      } finally {
        await rm(folder, { recursive: true, force: true });
      }
    } else if (payload.presentation && adapter.renderPresentation && adapter.sendPayload) {
      const { presentation } = payload;
      const rendered = await adapter.renderPresentation({ payload, presentation, ctx: { ...context, payload } });
      sent = await adapter.sendPayload({ ...context, payload: rendered ?? payload });
    } else {
      sent = await adapter.sendText(context);
    }
    if (message.text.startsWith(QUESTION)) this.#questions.set(`${channel} ${sent.messageId}`, true);
    return { result: "sent", messageId: sent.messageId || undefined };
  }

  get #config(): OpenClawConfig {
    return this.runtime.config.current() as OpenClawConfig;
  }
}

function hasButtons(adapter: Adapter | undefined): boolean {
  return adapter?.presentationCapabilities?.buttons === true;
}

/** OpenClaw reads `MEDIA:` and `[[…]]` in a reply as orders, and HTML as formatting, even where they are escaped. */
export function inert(text: string): string {
  return text.replace(/MEDIA(?=\\?:)|\[(?=\\?\[)|<(?=\\?[a-z/])/gi, "$&\u200b");
}

function payloadOf(adapter: Adapter | undefined, message: Pick<ChatAnswer, "text" | "markdown" | "buttons">) {
  const takesMarkdown = adapter?.presentationCapabilities?.limits?.text?.markdownDialect?.includes("markdown");
  const text = inert(takesMarkdown ? message.markdown : message.text);
  // A press on a button of another program's would reach nobody.
  const rows = message.buttons.map((row) => row.filter((it) => it.url || !it.host)).filter((row) => row.length);
  if (!hasButtons(adapter) || rows.length === 0) return { text };
  return { text, presentation: { blocks: rows.map((row) => ({ type: "buttons" as const, buttons: row.map(keyOf) })) } };
}

/** A press types the command, so it passes OpenClaw's own checks and has its session, on any channel. */
function keyOf({ label, url, action }: Button) {
  if (url) return { label, action: { type: "url" as const, url } };
  const whole = `/tasks ${PRESS}${action}`;
  // The start of an id names a task as well.
  const command = whole.length > LONGEST_COMMAND ? whole.replace(/-\w{4}-\w{12}\b/, "") : whole;
  return { label, action: { type: "command" as const, command }, reusable: true };
}

/** Channels have no errors in common, so this goes by the HTTP status where one is to be found. */
function settlementOf(error: unknown): Settlement {
  const reason = messageOf(error);
  const status = statusOf(error);
  if (neverConnected(error) || [401, 429, 500, 503].includes(status)) return { result: "retry", reason };
  return { result: [400, 403, 404].includes(status) ? "refused" : "unknown", reason };
}

function statusOf(error: unknown): number {
  const { error_code, status, cause } = (error ?? {}) as { error_code?: number; status?: number; cause?: unknown };
  return error_code ?? status ?? (cause ? statusOf(cause) : 0);
}
