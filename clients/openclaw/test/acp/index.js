// A backend for OpenClaw's ACP runs, in place of a coding agent. It says what follows `say:`, or else works until it is stopped.
import { once } from "node:events";
import { registerAcpRuntimeBackend } from "openclaw/plugin-sdk/acp-runtime-backend";

const id = "scripted-acp";
const runtime = {
  ensureSession: async ({ sessionKey }) => ({ sessionKey, backend: id, runtimeSessionName: sessionKey }),
  async *runTurn({ text, signal }) {
    const words = text.match(/say: (.*)/)?.[1];
    if (words) yield { type: "text_delta", text: words };
    else await once(signal, "abort");
    yield { type: "done", status: words ? "completed" : "cancelled" };
  },
  async cancel() {},
  async close() {},
};

export default {
  id,
  register: (api) => api.registerService({ id, start: () => registerAcpRuntimeBackend({ id, runtime }) }),
};
