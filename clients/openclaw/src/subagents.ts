/** Sub-agents and ACP runs as tasks. */
import { setTimeout as sleep } from "node:timers/promises";
import type { Models } from "#taskbell";
import type { Announcements } from "./announcements.js";
import type { Chats, Place } from "./chats.js";
import type { Faults } from "./faults.js";
import { endingOf, failure, isOver, type Lifecycle } from "./gateway.js";
import type { Inbox } from "./inbox.js";
import { Recent } from "./recent.js";
import type { Description, Run, Runs } from "./runs.js";

/** How long the tool call that spawned a run may take to return. A run that was started otherwise has none. */
const CALL_WITHIN_MS = 10_000;
const LONGEST_TITLE = 80;
const LONGEST_PROMPT = 40_000;

interface Child {
  runId: string;
  childSessionKey: string;
  requester?: Place & { messageId?: string | number };
}

/** What only the call of `sessions_spawn` tells. */
interface Call {
  prompt?: string;
  label?: string;
  isPrivate?: boolean;
}

interface Progress {
  takeCall?: (call: Call) => void;
  /** Its turns then end while it waits for them, and only the last has its result. */
  hasChildren?: boolean;
  lastEnding?: Models["Finish"];
}

export class Subagents {
  readonly #bySession = new Recent<Progress>();

  constructor(
    private readonly runs: Runs,
    private readonly chats: Chats,
    private readonly announcements: Announcements,
    private readonly inbox: Inbox,
    private readonly faults: Faults,
  ) {}

  started(child: Child, requesterSessionKey: string | undefined): void {
    const { runId, childSessionKey } = child;
    if (this.runs.get(childSessionKey)) return;
    const parent = this.runs.inSession(requesterSessionKey);
    if (parent) this.#progressOf(parent.name).hasChildren = true;
    const progress = this.#progressOf(childSessionKey);
    const call = new Promise<Call>((takeCall) => {
      progress.takeCall = takeCall;
      void sleep(CALL_WITHIN_MS, {}, { ref: false }).then(takeCall);
    });
    const run = this.runs.begin(childSessionKey, async () =>
      this.#describe(child, requesterSessionKey, parent, await call),
    );
    run.sessionKey = childSessionKey;

    this.inbox.watch(requesterSessionKey);
    this.announcements.expect({
      childSessionKey,
      runId,
      requesterSessionKey,
      onBegin: () => this.faults.attempt("record a sub-agent", () => this.#finishAsLastTurn(run)),
      onDelivered: () => this.inbox.told(run.taskId),
    });
  }

  /** Takes the result and the arguments of `sessions_spawn`. */
  described(result: Record<string, unknown>, params: Record<string, unknown>): void {
    const text = (value: unknown) => (typeof value === "string" && value.trim() ? value : undefined);
    // Such a run reports to its parent's turn, or straight into its own thread, and is never announced.
    const isPrivate =
      result.expectsCompletionMessage === false ||
      result.inlineDelivery === true ||
      params.completionTarget === "parent";
    const progress = this.#bySession.get(String(result.childSessionKey));
    progress?.takeCall?.({ prompt: text(params.task), label: text(params.label), isPrivate });
  }

  async turned(turn: Lifecycle): Promise<void> {
    const run = this.runs.get(turn.sessionKey);
    if (!run || !isOver(turn) || turn.stopReason === "superseded") return;
    const progress = this.#progressOf(run.name);
    progress.lastEnding = endingOf(turn);
    const goesOn = (progress.hasChildren || turn.yielded) && progress.lastEnding.status === "succeeded";
    if (!goesOn) await this.#finishAsLastTurn(run);
  }

  /** OpenClaw's last word on a run, which comes late, and for some runs never. */
  async concluded(childSessionKey: string, outcome: string | undefined, error?: string): Promise<void> {
    const run = this.runs.get(childSessionKey);
    if (!run || outcome === "unknown") return;
    if (outcome === "error") return this.runs.finish(run, failure(error));
    if (outcome === "timeout") return this.runs.finish(run, { status: "timed_out" });
    if (outcome !== "ok") return this.runs.finish(run, { status: "cancelled" });
    await this.runs.finish(run, this.#progressOf(run.name).lastEnding ?? { status: "succeeded" });
  }

  async #finishAsLastTurn(run: Run): Promise<void> {
    const ending = this.#progressOf(run.name).lastEnding;
    if (!ending) return;
    // That is how a sub-agent says that nobody need be told.
    if (ending.summary === "ANNOUNCE_SKIP") this.inbox.told(run.taskId);
    await this.runs.finish(run, ending);
  }

  async #describe(child: Child, asker: string | undefined, parent: Run | undefined, call: Call): Promise<Description> {
    const { runId, childSessionKey, requester } = child;
    const runtime = childSessionKey.includes(":acp:") ? "acp" : "subagent";
    const task = (call.prompt ?? (runtime === "acp" ? "ACP run" : "Sub-agent")).slice(0, LONGEST_PROMPT);
    const label = (call.label ?? task).trim().slice(0, LONGEST_TITLE);
    const common = { runtime, task, label, runId, childSessionKey } as const;
    // OpenClaw gives a child's result to its parent, and not to the chat.
    if (await parent?.task) return { ...common, parentTaskId: parent?.taskId, notifyPolicy: "silent" };

    const requesterOrigin = await this.chats.originOf(requester);
    return {
      ...common,
      requesterSessionKey: asker,
      requesterOrigin,
      requesterUserId: this.chats.senderOf(asker, requester?.messageId),
      notifyPolicy: requesterOrigin && !call.isPrivate ? "done_only" : "silent",
      via: "session",
    };
  }

  #progressOf(sessionKey: string): Progress {
    const progress = this.#bySession.get(sessionKey) ?? {};
    this.#bySession.set(sessionKey, progress);
    return progress;
  }
}
