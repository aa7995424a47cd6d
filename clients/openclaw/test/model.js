// A model in OpenAI's chat dialect that follows the tests' rules.
import { once } from "node:events";
import { appendFileSync } from "node:fs";
import { createServer } from "node:http";
import { json } from "node:stream/consumers";

const textOf = ({ content }) => (Array.isArray(content) ? content.map((it) => it.text).join("\n") : (content ?? ""));

export async function startModel() {
  const rules = [];
  /** The names of the turns that are hanging, until OpenClaw gives up on them. */
  const hanging = new Set();
  const server = createServer(async (request, response) => {
    // Before a scheduled run, OpenClaw looks whether a local model is up.
    if (request.method === "GET") return response.end("{}");
    const { messages } = await json(request);
    const turn = messages.slice(messages.findLastIndex((it) => it.role === "assistant") + 1);
    const text = turn
      .filter((it) => it.role !== "system")
      .map(textOf)
      .join("\n");
    const rule = rules.findLast(({ words }) => text.includes(words));
    const step = turn.some((it) => it.role === "tool") ? { say: "On it." } : (rule?.step ?? { say: "No rule fits." });
    appendFileSync(process.env.GATEWAY_LOG, `[model] ${JSON.stringify(step)} for ${JSON.stringify(text)}\n`);
    if (step.hang) {
      hanging.add(step.hang);
      response.on("close", () => hanging.delete(step.hang));
    } else if (step.fail) {
      response.writeHead(400, { "content-type": "application/json" });
      response.end(JSON.stringify({ error: { message: step.fail, type: "invalid_request_error" } }));
    } else {
      answer(response, step);
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    url: `http://127.0.0.1:${server.address().port}/v1`,
    hanging,
    /** A turn that has `words` in it gets `{say}`, `{tool, args}`, `{fail}` or `{hang}`. The latest rule that fits wins. */
    on: (words, step) => rules.push({ words, step }),
    close: () => server.close().closeAllConnections(),
  };
}

function answer(response, { say, tool, args }) {
  const call = {
    index: 0,
    id: `call_${Date.now()}`,
    type: "function",
    function: { name: tool, arguments: JSON.stringify(args) },
  };
  const chunk = (choice) =>
    `data: ${JSON.stringify({ object: "chat.completion.chunk", choices: [{ index: 0, ...choice }] })}\n\n`;
  response.writeHead(200, { "content-type": "text/event-stream" });
  response.write(chunk({ delta: { role: "assistant", ...(tool ? { tool_calls: [call] } : { content: say }) } }));
  response.write(chunk({ delta: {}, finish_reason: tool ? "tool_calls" : "stop" }));
  response.end("data: [DONE]\n\n");
}
