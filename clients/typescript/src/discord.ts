/** taskbell in a discord.js bot: `/tasks`, its buttons, replies to its questions, and sending. */
import { createHash } from "node:crypto";
import {
  type APIActionRowComponent,
  type APIButtonComponent,
  type APIChannel,
  type APIMessage,
  ApplicationCommandOptionType,
  type BaseInteraction,
  type ButtonInteraction,
  ButtonStyle,
  type ChatInputCommandInteraction,
  type Client,
  ComponentType,
  DiscordAPIError,
  Events,
  Message,
  MessageFlags,
  PermissionFlagsBits,
  type RESTPostAPIChannelMessageJSONBody,
  type RESTPostAPIChatInputApplicationCommandsJSONBody,
  Routes,
} from "discord.js";
import { type Account, actionOf, type Command, dataOf, neverConnected } from "./account.js";
import type { Bell } from "./bell.js";
import type { Button, ChatAnswer, Models, Outgoing, Role, Settlement, TaskOptions } from "./models.js";

/** Discord takes 2,000 characters, and a mention needs some. */
const ROOM = 1970;

/** Something that a person did. */
export type Asking = BaseInteraction | Message;

export interface MountOptions {
  /** The account's name, if there is more than one Discord bot. */
  accountId?: string;
  /** The name of the command, `tasks` unless given. */
  command?: string;
  /** What a person may do. By default those who may manage messages are moderators, and everyone else is a member. */
  role?: (asking: Asking) => Role | Promise<Role>;
  /** More about the account, such as its `language`. */
  declared?: Models["Declaration"];
}

const accounts = new WeakMap<Client, Account>();

/** The command, for a bot that replaces its whole list of commands. */
export function tasksCommand(name = "tasks"): RESTPostAPIChatInputApplicationCommandsJSONBody {
  const args = { name: "args", description: "Such as: show ID, cancel ID, help" };
  return {
    name,
    description: "See and stop background tasks",
    options: [{ ...args, type: ApplicationCommandOptionType.String }],
  };
}

/** Has `client` register and answer `/tasks`, and send taskbell's messages. */
export function mount(bell: Bell, client: Client, options: MountOptions = {}): Account {
  const { accountId, command = "tasks", role = discordRole } = options;
  const limits = { maxText: ROOM, maxCaption: ROOM };
  const account = bell.host({
    channel: "discord",
    accountId,
    declared: { edits: true, buttons: true, files: true, ...limits, command: `/${command}`, ...options.declared },
    send: (message, file) => send(client, message, file).catch(settlementOf),
  });
  accounts.set(client, account);

  const pass = async (asking: Asking, said: Partial<Command>) =>
    account.command({
      to: chatOf(asking),
      userId: personOf(asking).id,
      userName: personOf(asking).displayName,
      role: await role(asking),
      eventId: asking.id,
      ...said,
    });
  const warn = (error: Error) => bell.warn(`cannot answer on Discord: ${error.message}`);

  // Each interaction is acknowledged first, since Discord allows three seconds for that.
  async function answerCommand(interaction: ChatInputCommandInteraction): Promise<void> {
    await interaction.deferReply(interaction.inGuild() ? { flags: MessageFlags.Ephemeral } : {});
    const answer = await pass(interaction, { text: interaction.options.getString("args") ?? "" });
    await (answer.text ? interaction.editReply(layout(answer)) : interaction.deleteReply());
  }

  async function answerPress(interaction: ButtonInteraction, button: string): Promise<void> {
    await interaction.deferUpdate();
    const answer = await pass(interaction, { button, replyToId: interaction.message.id });
    if (!answer.text) return;
    const flags = MessageFlags.SuppressEmbeds | (answer.private ? MessageFlags.Ephemeral : 0);
    await (answer.replace ? interaction.editReply(layout(answer)) : interaction.followUp({ ...layout(answer), flags }));
  }

  async function answerReply(message: Message, replyToId: string): Promise<void> {
    const answer = await pass(message, { text: message.content, replyToId, messageId: message.id });
    // A message has no answer for one person alone.
    const standIn = message.inGuild() ? answer.standIn : undefined;
    if (answer.text) await message.reply(layout(standIn ? { ...standIn, markdown: standIn.text } : answer));
  }

  client.on(Events.InteractionCreate, (interaction) => {
    if (interaction.isChatInputCommand() && interaction.commandName === command) answerCommand(interaction).catch(warn);
    if (!interaction.isButton()) return;
    const button = actionOf(interaction.customId);
    if (button !== undefined) answerPress(interaction, button).catch(warn);
  });
  client.on(Events.MessageCreate, (message) => {
    const original = message.reference?.messageId;
    const isToUs = message.mentions.repliedUser?.id === message.client.user.id;
    if (original && isToUs && message.content && !message.author.bot) answerReply(message, original).catch(warn);
  });
  const register = (ready: Client<true>) =>
    void ready.rest.post(Routes.applicationCommands(ready.application.id), { body: tasksCommand(command) }).catch(warn);
  if (client.isReady()) register(client);
  else client.once(Events.ClientReady, register);
  return account;
}

/** The options of a task that was asked for so: it gets a live card there, and its result is for that person. */
export function askedIn(asking: Asking): TaskOptions {
  const account = accounts.get(asking.client);
  if (!account) throw new Error("call mount(bell, client) before askedIn(interaction)");
  const { channel, accountId } = account;
  const replyToId = asking instanceof Message ? asking.id : undefined;
  return {
    requesterOrigin: { channel, accountId, to: chatOf(asking), replyToId },
    requesterUserId: personOf(asking).id,
    notifyPolicy: "state_changes",
    via: "direct",
  };
}

/** Nobody is a moderator of their DM, since anyone can open one, and a moderator may start the config's jobs. */
export function discordRole(asking: Asking): Role {
  return permissionsOf(asking)?.has(PermissionFlagsBits.ManageMessages) ? "moderator" : "member";
}

function permissionsOf(asking: Asking) {
  if (!(asking instanceof Message)) return asking.memberPermissions;
  return asking.inGuild() ? asking.member?.permissionsIn(asking.channel) : null;
}

function personOf(asking: Asking) {
  return asking instanceof Message ? asking.author : asking.user;
}

function chatOf(asking: Asking): string {
  return asking.guildId ? `channel:${asking.channelId}` : `user:${personOf(asking).id}`;
}

async function send({ rest, token }: Client, message: Outgoing, data?: Buffer): Promise<Settlement> {
  if (!token) return { result: "retry", reason: "the bot has not logged in" };
  const { chatId, mention, replyToId, messageId } = message;
  let channel = String(message.threadId ?? chatId);
  if (message.isUser)
    channel = ((await rest.post(Routes.userChannels(), { body: { recipient_id: chatId } })) as APIChannel).id;

  const { content, components } = layout(message);
  const body: RESTPostAPIChannelMessageJSONBody = {
    content: mention ? `<@${mention}> ${content}` : content,
    components,
    allowed_mentions: { parse: [], users: mention ? [String(mention)] : [] },
    flags: MessageFlags.SuppressEmbeds,
  };
  if (message.kind === "edit") {
    await rest.patch(Routes.channelMessage(channel, String(messageId)), { body });
    return { result: "sent", messageId };
  }
  if (message.quiet) body.flags = MessageFlags.SuppressEmbeds | MessageFlags.SuppressNotifications;
  if (replyToId) body.message_reference = { message_id: String(replyToId), fail_if_not_exists: false };
  // discord.js repeats a request that times out, and so does taskbell. Discord drops a repeat that has the same nonce.
  body.nonce = createHash("sha256").update(message.id).digest("hex").slice(0, 25);
  body.enforce_nonce = true;
  const files = message.file && data ? [{ name: message.file.name, data }] : [];
  body.attachments = files.map(({ name }, id) => ({ id, filename: name }));
  const posted = (await rest.post(Routes.channelMessages(channel), { body, files })) as APIMessage;
  return { result: "sent", messageId: posted.id };
}

/** discord.js waits out a rate limit by itself. */
function settlementOf(error: Error): Settlement {
  if (neverConnected(error)) return { result: "retry", reason: error.message };
  if (!(error instanceof DiscordAPIError)) throw error;
  return { result: error.status === 401 ? "retry" : "refused", reason: error.message };
}

function layout({ markdown, buttons }: Pick<ChatAnswer, "markdown" | "buttons">) {
  const components = buttons.map(
    (row): APIActionRowComponent<APIButtonComponent> => ({ type: ComponentType.ActionRow, components: row.map(key) }),
  );
  return { content: markdown, components, allowedMentions: { parse: [] }, flags: MessageFlags.SuppressEmbeds as const };
}

function key(button: Button): APIButtonComponent {
  const { label, url } = button;
  return url
    ? { type: ComponentType.Button, style: ButtonStyle.Link, label, url }
    : { type: ComponentType.Button, style: ButtonStyle.Secondary, label, custom_id: dataOf(button) };
}
