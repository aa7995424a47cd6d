// Prints the OpenAPI description of the binary in TASKBELL_BINARY, from which the build makes the models.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtemp, readFile, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";

const binary = process.env.TASKBELL_BINARY ?? "../../target/debug/taskbell";
const state = await mkdtemp(join(tmpdir(), "taskbell-"));
const daemon = spawn(binary, ["--state-dir", state, "--config", "/dev/null", "serve", "--child", "--log", "warn"], {
  env: {},
  stdio: ["pipe", "pipe", "inherit"],
});
const [url] = await once(daemon.stdout, "data");
const token = await readFile(join(state, "api-token"), "utf8");
const headers = { authorization: `Bearer ${token.trim()}` };
const response = await fetch(`${url.toString().trim()}/openapi.json`, { headers });
console.log(await response.text());

daemon.stdin.end();
await once(daemon, "exit");
await rm(state, { recursive: true });
