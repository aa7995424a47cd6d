/** `/tasks`, its buttons and replies to its questions, for the session and the person that OpenClaw names. */
import { resolveCommandAuthorization } from "openclaw/plugin-sdk/command-auth-native";
import type { OpenClawConfig, PluginCommandContext } from "openclaw/plugin-sdk/plugin-entry";
import type { ReplyPayload } from "openclaw/plugin-sdk/reply-payload";
import { type Models, type Role, route, type TaskRecord } from "#taskbell";
import { inert, isSameChat, PRESS } from "./chats.js";
import { KIND } from "./runs.js";
import type { Parts, Service } from "./service.js";

type Context = Parameters<typeof resolveCommandAuthorization>[0]["ctx"];

const UNAVAILABLE = "Tasks are not available just now. Try again in a moment.";

interface Asked {
  text?: string;
  button?: string;
  replyToId?: string;
}

/** What follows `/tasks`. */
export function askedBy(args = ""): Asked {
  return args.startsWith(PRESS) ? { button: args.slice(PRESS.length) } : { text: args };
}

/** What an inbound message asks of taskbell, if anything. Every message passes here, so it waits for nothing. */
export function requestIn(service: Service | undefined, ctx: Context): Asked | undefined {
  const text = (ctx.BodyForCommands ?? ctx.CommandBody ?? "").trim();
  const args = text.match(/^\/tasks(?:\s+(.*))?$/is);
  if (args) return askedBy(args[1]);
  const { ReplyToId: replyToId } = ctx;
  const isAnswer = replyToId && !text.startsWith("/") && service?.parts?.chats.isQuestion(channelOf(ctx), replyToId);
  return isAnswer ? { text, replyToId } : undefined;
}

/** A registered command comes with less than a message does. */
export function contextOf(command: PluginCommandContext): Context {
  const { channel, senderId, from, to } = command;
  const room = from?.match(/:(?:channel|group):(.+)/)?.[1];
  // A slash command on Discord or Slack has no chat in its `to`.
  const chat = to?.startsWith("slash:") ? (room ? `channel:${room}` : `user:${senderId}`) : to;
  return {
    Provider: channel,
    AccountId: command.accountId,
    SessionKey: command.sessionKey,
    SenderId: senderId,
    From: from,
    To: chat,
    MessageThreadId: command.messageThreadId,
    CommandAuthorized: command.isAuthorizedSender,
    GatewayClientScopes: command.gatewayClientScopes,
  };
}

/** Never throws, since OpenClaw would then give the command to its model. */
export async function answer(
  service: Service | undefined,
  ctx: Context,
  cfg: OpenClawConfig,
  asked: Asked,
): Promise<ReplyPayload | undefined> {
  const parts = service?.parts;
  if (!parts) return { text: UNAVAILABLE };
  const passed = await service.faults.attempt("answer /tasks", async () => ({
    reply: await pass(parts, ctx, cfg, asked),
  }));
  return passed ? passed.reply : { text: UNAVAILABLE };
}

async function pass(parts: Parts, ctx: Context, cfg: OpenClawConfig, asked: Asked): Promise<ReplyPayload | undefined> {
  const sessionKey = ctx.CommandTargetSessionKey ?? ctx.SessionKey;
  const role = roleOf(ctx, cfg);
  const account = await parts.chats.account(channelOf(ctx), ctx.AccountId);
  const to = ctx.OriginatingTo ?? ctx.To;
  if (!account || !to || !ctx.SenderId) {
    // OpenClaw's own web chat is no account, and can only be shown its session's board.
    if (role !== "moderator" || !sessionKey) return undefined;
    const board = await parts.bell.api.call<Models["Worded_Board"]>("GET", route`sessions/${sessionKey}/board`);
    return { text: inert(board.text) };
  }

  const stopping = await runToStop(parts, asked);
  const who = { userId: ctx.SenderId, userName: ctx.SenderName, role, sessionKey };
  let shown = await account.command({ to, threadId: ctx.MessageThreadId, ...who, ...asked });
  const task = stopping && (await parts.bell.api.call<TaskRecord>("GET", route`tasks/${stopping}`));
  // taskbell's own answer can only say that the cancel was recorded.
  if (task && task.status === "cancelled") {
    const text = (await parts.runs.stopped(task.taskId)) ?? shown.text;
    const isNoticeComing = task.deliveryStatus !== "not_applicable" && isSameChat(task.route?.to ?? "", to);
    shown = { ...shown, text: isNoticeComing ? "" : text, markdown: text, buttons: [] };
  }
  return shown.text ? parts.chats.payloadOf(account.channel, shown) : undefined;
}

/** The id of the run of OpenClaw's that the command would stop. */
async function runToStop({ bell }: Parts, { text, button }: Asked): Promise<string | undefined> {
  const lookup = (button ?? text)?.match(/^(?:cancel|stop)\S*\s+(\S+)/i)?.[1];
  const task = lookup ? await bell.api.call<TaskRecord>("GET", route`tasks/${lookup}`).catch(() => {}) : undefined;
  return task?.taskKind === KIND && !task.endedAt ? task.taskId : undefined;
}

/** OpenClaw's owners are moderators, and anyone else whom it lets give commands in that chat is a member. */
function roleOf(ctx: Context, cfg: OpenClawConfig): Role {
  const commandAuthorized = ctx.CommandAuthorized === true;
  const { senderIsOwner, isAuthorizedSender } = resolveCommandAuthorization({ ctx, cfg, commandAuthorized });
  if (isAuthorizedSender) return senderIsOwner ? "moderator" : "member";
  // Once there are owners, only they count as authorized. The channel's own list still lets the others in, unless
  // `commands.allowFrom` has taken its place.
  return commandAuthorized && !cfg.commands?.allowFrom ? "member" : "none";
}

function channelOf(ctx: Context): string | undefined {
  return ctx.OriginatingChannel ?? ctx.Provider;
}
