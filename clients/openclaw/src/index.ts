/** The plugin's entry: what it hears from OpenClaw. No reply waits for the daemon, except the one to `/tasks`. */
import { stat } from "node:fs/promises";
import { join } from "node:path";
import { findCommandByNativeName } from "openclaw/plugin-sdk/command-auth-native";
import { definePluginEntry, type OpenClawPluginApi } from "openclaw/plugin-sdk/plugin-entry";
import { answer, askedBy, contextOf, requestIn } from "./commands.js";
import { reloadPlugin } from "./gateway.js";
import { Service } from "./service.js";

/** OpenClaw evaluates this module more than once in a gateway. It starts one copy, and calls the hooks of any. */
const RUNNING = Symbol.for("taskbell.service");
const RELOADED_AT = Symbol.for("taskbell.reloadedAt");
const shared = globalThis as { [RUNNING]?: Service; [RELOADED_AT]?: number };

export default definePluginEntry({
  id: "taskbell",
  name: "taskbell",
  description: "Background tasks, and /tasks",
  register(api) {
    api.registerService({
      id: "taskbell",
      start(context) {
        const service = new Service(api, context);
        shared[RUNNING] = service;
        void service.faults.attempt("reload the plugin, and so hears of no run", () => reloadIfNew(service.root));
      },
      async stop() {
        const service = shared[RUNNING];
        shared[RUNNING] = undefined;
        await service?.stop();
      },
    });
    followRuns(api);
    answerTasks(api);
    api.on("resolve_exec_env", ({ sessionKey, host }, { senderId }) => {
      if (sessionKey && host === "gateway") return shared[RUNNING]?.shellOf(sessionKey, senderId);
    });
  },
});

/** After an install into a gateway that is up, the agents' turns call no hook of ours until the plugin is reloaded. */
async function reloadIfNew(root: string): Promise<void> {
  const installedAt = (await stat(join(root, "package.json"))).ctimeMs;
  if (installedAt < (shared[RELOADED_AT] ?? performance.timeOrigin)) return;
  shared[RELOADED_AT] = Math.max(Date.now(), installedAt + 1);
  await reloadPlugin();
}

function followRuns(api: OpenClawPluginApi): void {
  const tell: Service["tell"] = (what, work) => shared[RUNNING]?.tell(what, work);

  api.on("message_received", (message, context) => tell("note a message", ({ chats }) => chats.hear(message, context)));
  // Unlike `subagent_spawned`, this comes for ACP runs too, and names the message that asked.
  api.on("subagent_progress", (child, { requesterSessionKey }) =>
    tell("record a sub-agent", ({ subagents }) =>
      child.phase === "started"
        ? subagents.started(child, requesterSessionKey)
        : subagents.concluded(child.childSessionKey, child.outcome),
    ),
  );
  api.on("subagent_ended", ({ targetSessionKey, outcome, error }) =>
    tell("record a sub-agent", ({ subagents, announcements }) => {
      announcements.closed(targetSessionKey);
      return subagents.concluded(targetSessionKey, outcome, error);
    }),
  );
  api.on(
    "after_tool_call",
    ({ toolName, params, result, runId }) =>
      tell("read a tool's result", ({ subagents, announcements }) => {
        const details = (result as { details?: Record<string, unknown> } | undefined)?.details ?? {};
        if (toolName === "message") announcements.usedMessageTool(runId, details);
        else subagents.described(details, params);
      }),
    { matcher: ["sessions_spawn", "message"] },
  );
  api.on("message_sent", (message) => {
    if (message.success) tell("note a message", ({ announcements }) => announcements.sent(message));
  });
  api.on("cron_changed", (change) => tell("record a scheduled run", ({ schedules }) => schedules.changed(change)));
}

function answerTasks(api: OpenClawPluginApi): void {
  api.registerCommand({
    // A version that has a `/tasks` of its own reserves the name, and only the hook below can take it.
    name: findCommandByNativeName("tasks") ? "taskbell" : "tasks",
    description: "See and stop background tasks",
    acceptsArgs: true,
    requireAuth: false,
    async handler(command) {
      const asked = askedBy(command.args);
      return (await answer(shared[RUNNING], contextOf(command), command.config, asked)) ?? { suppressReply: true };
    },
  });
  api.on("reply_dispatch", async ({ ctx, sendPolicy }, { cfg, dispatcher, recordProcessed, markIdle }) => {
    const asked = sendPolicy === "allow" && requestIn(shared[RUNNING], ctx);
    if (!asked) return;
    const reply = await answer(shared[RUNNING], ctx, cfg, asked);
    const queuedFinal = reply !== undefined && dispatcher.sendFinalReply(reply);
    recordProcessed("completed", { reason: "taskbell" });
    markIdle("message_completed");
    return { handled: true, queuedFinal, counts: { tool: 0, block: 0, final: Number(queuedFinal) } };
  });
}
