// As much of an IRC server as one bot needs.
import { once } from "node:events";
import { createServer } from "node:net";
import { createInterface } from "node:readline";

export async function startIrc() {
  const messages = [];
  let bot;
  const server = createServer((socket) => {
    const send = (line) => socket.write(`${line}\r\n`);
    const lines = createInterface(socket).on("error", () => socket.destroy());
    lines.on("line", (line) => {
      const [, verb, subject, text] = line.match(/^(\S+) ?(\S*) ?:?(.*)/) ?? [];
      if (verb === "NICK") send(`:irc.test 001 ${subject} :Welcome`);
      if (verb === "PING") send(`PONG ${subject}`);
      if (verb === "JOIN") bot = socket;
      if (verb === "PRIVMSG") messages.push({ chat: subject, text });
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    port: server.unref().address().port,
    isJoined: () => bot !== undefined,
    said: (chat) => messages.filter((it) => it.chat === chat).map((it) => it.text),
    say: (nick, chat, text) => bot.write(`:${nick}!${nick}@irc.test PRIVMSG ${chat} :${text}\r\n`),
  };
}
