/** OpenClaw's turns: what it says of them, and starting and stopping one. */
import { setTimeout as sleep } from "node:timers/promises";
import { callGatewayFromCli } from "openclaw/plugin-sdk/gateway-runtime";
import type { InboxEvent, Models } from "#taskbell";
import { openClawsAccount } from "./chats.js";

const RELOAD_ATTEMPTS = 60;
const RELOAD_AGAIN_MS = 2000;

/** An event of the stream `lifecycle`. */
export interface Lifecycle {
  runId: string;
  sessionKey: string;
  phase?: string;
  /** No retry and no other model will follow. */
  executionSettled?: boolean;
  aborted?: boolean;
  yielded?: boolean;
  stopReason?: string;
  livenessState?: string;
  error?: string;
  terminalReply?: { disposition: string; text?: string };
  terminalDelivery?: { status: string };
}

export function isOver(turn: Lifecycle): boolean {
  return turn.phase === "end" || (turn.phase === "error" && turn.executionSettled === true);
}

export function endingOf(turn: Lifecycle): Models["Finish"] {
  if (turn.stopReason === "restart") return { status: "lost", error: "OpenClaw's gateway restarted." };
  if (turn.stopReason === "timeout") return { status: "timed_out" };
  if (turn.aborted) return { status: "cancelled" };
  if (turn.phase === "error" || ["blocked", "abandoned"].includes(turn.livenessState ?? "")) return failure(turn.error);
  return { status: "succeeded", summary: turn.terminalReply?.text, format: "markdown" };
}

export function failure(error: string | undefined): Models["Finish"] {
  return { status: "failed", error, cause: error };
}

/** Resolves with whether the session had a turn to stop. */
export async function abort(sessionKey: string): Promise<boolean> {
  return (await call("sessions.abort", { key: sessionKey })).status === "aborted";
}

/** Gives the session a turn, whose reply goes to its task's chat. A second turn with that `runId` is not run. */
export async function wake({ sessionKey, task }: InboxEvent, runId: string, message: string): Promise<void> {
  const { channel, accountId, to, threadId } = task.route ?? {};
  await call("agent", {
    sessionKey,
    message,
    deliver: to !== undefined,
    channel,
    to,
    accountId: openClawsAccount(accountId),
    threadId: threadId?.toString(),
    idempotencyKey: runId,
    inputProvenance: { kind: "internal_system", sourceTool: "taskbell" },
  });
}

/** The gateway refuses this while it is still busy with the install. */
export async function reloadPlugin(): Promise<void> {
  for (let attempt = 1; ; attempt++) {
    try {
      await call("plugins.reload", { plugins: [{ pluginId: "taskbell" }] });
      return;
    } catch (error) {
      if (!(error as { retryable?: boolean }).retryable || attempt === RELOAD_ATTEMPTS) throw error;
    }
    await sleep(RELOAD_AGAIN_MS, undefined, { ref: false });
  }
}

/** As the `openclaw` command would, with the gateway's own address and credentials. */
function call(method: string, params: object): Promise<Record<string, unknown>> {
  return callGatewayFromCli(method, { json: true, timeout: "60000" }, params, { progress: false });
}
