/** taskbell in a grammY bot: `/tasks`, its buttons, replies to its questions, and sending. */
import { type Api, type Bot, Composer, type Context, GrammyError, HttpError, InputFile } from "grammy";
import type { InlineKeyboardMarkup, Message, MessageEntity } from "grammy/types";
import { type Account, actionOf, type Command, dataOf, neverConnected } from "./account.js";
import type { Bell } from "./bell.js";
import type { Button, ChatAnswer, Models, Outgoing, Role, Settlement, TaskOptions } from "./models.js";

/** What Telegram would make a mention or a command of. */
const LIVE_WORDS = /(?<!\w)@\w+|(?<![\w/<>])\/\w\S*/g;
/** Telegram ignores the entities past its hundredth, and a mention takes one. */
const MOST_ENTITIES = 99;
const PING = "🔔";
const LONGEST_ALERT = 200;
const NO_PREVIEW = { link_preview_options: { is_disabled: true } };

export interface MountOptions<C extends Context> {
  /** The account's name, if there is more than one Telegram bot. */
  accountId?: string;
  /** The name of the command, `tasks` unless given. */
  command?: string;
  /** What a person may do. By default a group's administrators are moderators, and everyone else is a member. */
  role?: (ctx: C) => Role | Promise<Role>;
  /** More about the account, such as its `language`. */
  declared?: Models["Declaration"];
}

/** By the bot's token, which is all that a context knows of its bot. */
const accounts = new Map<string, Account>();

/** Has `bot` answer `/tasks` and send taskbell's messages. Mount it before any handler that takes every message or press. */
export function mount<C extends Context>(bell: Bell, bot: Bot<C>, options: MountOptions<C> = {}): Account {
  const { accountId, command = "tasks", role = telegramRole } = options;
  const account = bell.host({
    channel: "telegram",
    accountId,
    declared: {
      edits: true,
      buttons: true,
      files: true,
      maxCaption: 1000,
      command: `/${command}`,
      ...options.declared,
    },
    send: (message, file) => send(bot.api, message, file).catch(settlementOf),
  });
  accounts.set(bot.token, account);

  const pass = async (ctx: C, said: Partial<Command>) =>
    account.command({
      ...conversationOf(ctx),
      userId: senderOf(ctx),
      userName: ctx.from?.first_name,
      role: await role(ctx),
      eventId: String(ctx.update.update_id),
      ...said,
    });
  // An answer that Telegram refuses must not stop the bot, which by default any error does.
  const warn = (error: Error) => bell.warn(`cannot answer on Telegram: ${error.message}`);

  const handlers = new Composer<C>();
  handlers.command(command, async (ctx) => {
    await answerMessage(ctx, await pass(ctx, { text: ctx.match, messageId: ctx.msgId })).catch(warn);
  });
  handlers.on("callback_query:data", async (ctx, next) => {
    const button = actionOf(ctx.callbackQuery.data);
    // A message that is too old to be shown has no date, and does not say which topic it is in.
    if (button === undefined || !ctx.msg?.date) return next();
    await answerPress(ctx, await pass(ctx, { button, replyToId: ctx.msgId || undefined })).catch(warn);
  });
  handlers.on("message:text", async (ctx, next) => {
    const original = ctx.msg.reply_to_message;
    if (original?.from?.id !== ctx.me.id || ctx.has("::bot_command")) return next();
    const answer = await pass(ctx, { text: ctx.msg.text, replyToId: original.message_id, messageId: ctx.msgId });
    await answerMessage(ctx, answer).catch(warn);
    // The reply may be to a message of the bot's own.
    if (!answer.text) await next();
  });
  bot.use(handlers);
  return account;
}

/** The options of a task that this update asks for: it gets a live card there, and its result answers that person. */
export function askedIn(ctx: Context): TaskOptions {
  const account = accounts.get(ctx.api.token);
  if (!account) throw new Error("call mount(bell, bot) before askedIn(ctx)");
  const { channel, accountId } = account;
  return {
    requesterOrigin: { channel, accountId, ...conversationOf(ctx), replyToId: ctx.msgId || undefined },
    requesterUserId: senderOf(ctx),
    notifyPolicy: "state_changes",
    via: "direct",
  };
}

/** Nobody is a moderator of their DM, since anyone can open one, and a moderator may start the config's jobs. */
export async function telegramRole(ctx: Context): Promise<Role> {
  if (ctx.chat?.type === "private") return "member";
  // Only an administrator can write in the chat's own name.
  if (senderOf(ctx) === ctx.chatId) return "moderator";
  const member = await ctx.getAuthor().catch(() => undefined);
  return member?.status === "creator" || member?.status === "administrator" ? "moderator" : "member";
}

/** A message in the name of a chat has a made-up user, whom all such chats share. */
function senderOf(ctx: Context): number {
  const sender = ctx.callbackQuery?.from ?? ctx.senderChat ?? ctx.from;
  if (!sender) throw new Error("this update is from nobody");
  return sender.id;
}

function conversationOf({ msg }: Context): { to: string; threadId?: number } {
  if (!msg) throw new Error("this update is in no chat");
  // A chain of replies has a thread id too, but is no topic.
  return { to: String(msg.chat.id), threadId: msg.is_topic_message ? msg.message_thread_id : undefined };
}

async function answerMessage(ctx: Context, answer: ChatAnswer): Promise<void> {
  if (!answer.text) return;
  let shown: Pick<ChatAnswer, "text" | "buttons"> = answer;
  if (answer.private && canWhisper(ctx) && !ctx.senderChat) {
    try {
      return await whisper(ctx, answer);
    } catch (error) {
      // Only an administrator may whisper unasked, but any bot may after a press, so it offers a button.
      if (!(error instanceof GrammyError)) throw error;
      shown = answer.standIn ?? answer;
    }
  }
  await ctx.reply(shown.text, { ...layout(shown), ...replyingTo(ctx.msgId) });
}

async function answerPress(ctx: Context, answer: ChatAnswer): Promise<void> {
  const isAlert = answer.private && !answer.replace && !answer.buttons.length && answer.text.length <= LONGEST_ALERT;
  const receipt = ctx.answerCallbackQuery(isAlert ? answer.text : undefined);
  await Promise.all([receipt, answer.text && !isAlert && showAfterPress(ctx, answer)]);
}

async function showAfterPress(ctx: Context, answer: ChatAnswer): Promise<unknown> {
  const { chat, text, ephemeral_message_id: whispered } = ctx.msg as Message;
  if (answer.replace && whispered) {
    const editing = ctx.api.editEphemeralMessageText(chat.id, senderOf(ctx), whispered, answer.text, layout(answer));
    return editing.catch(unlessUnchanged);
  }
  if (answer.private && canWhisper(ctx)) return whisper(ctx, answer);
  if (answer.replace && text) return ctx.editMessageText(answer.text, layout(answer)).catch(unlessUnchanged);
  return ctx.reply(answer.text, layout(answer));
}

function canWhisper(ctx: Context): boolean {
  return ctx.chat?.type === "group" || ctx.chat?.type === "supergroup";
}

async function whisper(ctx: Context, answer: ChatAnswer): Promise<void> {
  const to = { receiver_user_id: senderOf(ctx), callback_query_id: ctx.callbackQuery?.id };
  await ctx.reply(answer.text, { ...layout(answer), ephemeral_message_parameters: to });
}

async function send(api: Api, message: Outgoing, bytes?: Buffer): Promise<Settlement> {
  const { chatId, messageId, mention, file } = message;
  const text = mention ? `${PING} ${message.text}` : message.text;
  const options = layout({ text, buttons: message.buttons });
  if (mention)
    options.entities.unshift({ type: "text_link", offset: 0, length: PING.length, url: `tg://user?id=${mention}` });
  if (message.kind === "edit") {
    await api.editMessageText(chatId, Number(messageId), text, options).catch(unlessUnchanged);
    return { result: "sent", messageId };
  }

  const place = {
    // Telegram refuses the id of the General topic.
    message_thread_id: Number(message.threadId) > 1 ? Number(message.threadId) : undefined,
    disable_notification: message.quiet,
    ...replyingTo(message.replyToId),
  };
  const sent = ({ message_id }: Message): Settlement => ({ result: "sent", messageId: message_id });
  if (!file || !bytes) return sent(await api.sendMessage(chatId, text, { ...options, ...place }));

  const captioned = { caption: text, caption_entities: options.entities, reply_markup: options.reply_markup, ...place };
  if (file.mediaType.startsWith("image/")) {
    try {
      return sent(await api.sendPhoto(chatId, new InputFile(bytes, file.name), captioned));
    } catch (error) {
      // A picture that is too long or too large for a photo can still go as a document.
      if (!(error instanceof GrammyError && error.error_code === 400)) throw error;
    }
  }
  return sent(await api.sendDocument(chatId, new InputFile(bytes, file.name), captioned));
}

function settlementOf(error: unknown): Settlement {
  if (error instanceof HttpError && neverConnected(error.error)) return { result: "retry", reason: error.message };
  if (!(error instanceof GrammyError)) throw error;
  const { error_code: code, description: reason, parameters } = error;
  if (code === 400 || code === 403) return { result: "refused", reason };
  if (code === 502 || code === 504) return { result: "unknown", reason };
  return { result: "retry", reason, retryAfterMs: parameters.retry_after && parameters.retry_after * 1000 };
}

function unlessUnchanged(error: unknown): void {
  if (!(error instanceof GrammyError && error.description.includes("not modified"))) throw error;
}

function replyingTo(id: Outgoing["replyToId"]) {
  return id ? { reply_parameters: { message_id: Number(id), allow_sending_without_reply: true } } : {};
}

/** A task's own text must ping nobody and offer no command, so such words are shown as code. */
function layout({ text, buttons }: Pick<ChatAnswer, "text" | "buttons">) {
  const code = (offset: number, length: number): MessageEntity => ({ type: "code", offset, length });
  const words = [...text.matchAll(LIVE_WORDS)].map((word) => code(word.index, word[0].length));
  const entities = words.length > MOST_ENTITIES ? [code(0, text.length)] : words;
  return { entities, reply_markup: keyboard(buttons), ...NO_PREVIEW };
}

function keyboard(rows: Button[][]): InlineKeyboardMarkup {
  const key = (it: Button) =>
    it.url ? { text: it.label, url: it.url } : { text: it.label, callback_data: dataOf(it) };
  return { inline_keyboard: rows.map((row) => row.map(key)) };
}
