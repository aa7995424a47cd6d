/** Scheduled runs as tasks. */
import type { OpenClawPluginServiceContext } from "openclaw/plugin-sdk/plugin-entry";
import type { Models } from "#taskbell";
import type { Chats, Place } from "./chats.js";
import { failure, type Lifecycle } from "./gateway.js";
import type { Inbox } from "./inbox.js";
import type { Description, Runs } from "./runs.js";

interface Job {
  id: string;
  name?: string;
  agentId?: string;
  sessionKey?: string;
  payload?: { kind?: string; message?: string; text?: string };
  delivery?: Place & { mode?: string };
  state?: { lastFailureNotificationDeliveryStatus?: string };
}

interface Change {
  action: string;
  jobId: string;
  job?: Job;
  runAtMs?: number;
  status?: string;
  completionStatus?: string;
  error?: string;
  summary?: string;
  delivered?: boolean;
  deliveryError?: string;
}

export class Schedules {
  constructor(
    private readonly runs: Runs,
    private readonly chats: Chats,
    private readonly inbox: Inbox,
    private readonly context: OpenClawPluginServiceContext,
  ) {}

  async changed(change: Change): Promise<void> {
    // The agent's pulse is a job to the scheduler, but no work that anybody waits for.
    if (change.job?.payload?.kind === "heartbeat") return;
    const name = `cron:${change.jobId}`;
    if (change.action === "started") this.runs.begin(name, () => this.#describe(change));
    const run = this.runs.get(name);
    if (change.action !== "finished" || !run) return;

    const hasAlerted = change.job?.state?.lastFailureNotificationDeliveryStatus === "delivered";
    // Of a run that went well and that it did not try to deliver, OpenClaw means to say nothing.
    const isSilent = !isFailure(change) && !change.deliveryError;
    if (change.delivered || hasAlerted || isSilent) this.inbox.told(run.taskId);
    await this.runs.finish(run, endingOf(change));
  }

  /** Only a run's first turn shows its session, which is what can be stopped. */
  turned({ phase, sessionKey }: Lifecycle): void {
    const name = sessionKey.match(/^agent:[^:]+:(cron:[^:]+)/)?.[1];
    const run = name && phase === "start" ? this.runs.get(name) : undefined;
    if (run) run.sessionKey = sessionKey;
  }

  async #describe(change: Change): Promise<Description> {
    const { jobId, runAtMs } = change;
    // The event's own copy of the job does not say where it reports.
    const jobs: Job[] = (await this.context.getCron?.()?.list({ includeDisabled: true })) ?? [];
    const job = jobs.find((it) => it.id === jobId) ?? change.job;
    const { delivery, agentId, payload } = job ?? {};
    const sessionKey = job?.sessionKey ?? `agent:${agentId ?? "main"}:main`;
    const place = delivery?.to
      ? { ...delivery, channel: this.#channelOf(delivery, sessionKey) }
      : this.chats.placeOf(sessionKey);
    const requesterOrigin = delivery?.mode === "announce" ? await this.chats.originOf(place) : undefined;
    const label = job?.name || jobId;
    return {
      runtime: "cron",
      task: payload?.message || payload?.text || label,
      label,
      sourceId: jobId,
      runId: `cron:${jobId}:${runAtMs}`,
      agentId,
      requesterOrigin,
      notifyPolicy: requesterOrigin ? "done_only" : "silent",
      via: "session",
      // OpenClaw waits for a run's sub-agents itself.
      gather: false,
    };
  }

  #channelOf({ channel }: Place, sessionKey: string): string | undefined {
    return channel && channel !== "last" ? channel : this.chats.placeOf(sessionKey)?.channel;
  }
}

/** A run is also skipped when its model cannot be reached. */
function isFailure({ status, completionStatus, error }: Change): boolean {
  return status === "error" || (status === "skipped" && completionStatus === "failed" && error !== undefined);
}

function endingOf(change: Change): Models["Finish"] {
  const { status, error, summary } = change;
  if (status === "ok") return { status: "succeeded", summary, format: "markdown" };
  if (!isFailure(change) || error?.includes("OPENCLAW_DIRECT_ABORT")) return { status: "cancelled" };
  return error?.includes("timed out") ? { status: "timed_out", error } : failure(error);
}
