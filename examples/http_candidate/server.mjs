// A workflow in Node that Goldtrace can replay. It needs no packages: `node server.mjs`.
// Keyword rules stand in for a model, and two in-memory tools for real services.
import { createServer } from "node:http";
import { isDeepStrictEqual } from "node:util";

const tickets = [];

const liveTools = {
  find_order: async ({ id }) => ({ id, status: "processing" }),
  open_ticket: async ({ summary }) => `ticket-${tickets.push(summary)}`,
};
const toolsThatWrite = new Set(["open_ticket"]);

async function answer(message, callTool) {
  const id = message.match(/#(\d+)/)?.[1];
  if (id && !/refund|broken/i.test(message)) {
    const order = await callTool("find_order", { id });
    return { action: "reply", text: `Order #${id} is ${order.status}.` };
  }
  await callTool("open_ticket", { summary: message });
  return { action: "escalate", text: "A colleague will write to you today." };
}

// Runs the workflow with its tools answered from the request, so that none of them runs.
async function replay({ input, tool_calls: recorded }) {
  const reply = { output: null, version: "v1", tool_calls: [] };

  async function callRecorded(name, args) {
    const writes = toolsThatWrite.has(name);
    const at = recorded.findIndex(
      (call) => call.name === name && (writes || isDeepStrictEqual(call.arguments ?? args, args)),
    );
    if (at < 0 && !writes) {
      reply.diverged = `The recording has no call ${name}(${JSON.stringify(args)}).`;
      throw new Error(reply.diverged);
    }
    const { result = null, error = null } = at < 0 ? {} : recorded.splice(at, 1)[0];
    const source = at < 0 ? "stub" : "recording";
    reply.tool_calls.push({ name, arguments: args, result, error, writes, answered_from: source });
    if (error) throw new Error(error);
    return result;
  }

  try {
    reply.output = await answer(input, callRecorded);
  } catch (error) {
    if (!reply.diverged) throw error;
  }
  return reply;
}

async function handle(request) {
  if (request.method === "GET") return { tickets };
  const body = JSON.parse(Buffer.concat(await request.toArray()).toString());
  if (request.headers["x-goldtrace-replay"]) return replay(body);
  return { output: await answer(body.input, (name, args) => liveTools[name](args)) };
}

const server = createServer(async (request, response) => {
  const [status, body] = await handle(request).then(
    (reply) => [200, reply],
    (error) => [500, { error: error.message }],
  );
  response.writeHead(status, { "content-type": "application/json" }).end(JSON.stringify(body));
});

server.listen(Number(process.env.PORT ?? 8787), "127.0.0.1", () => {
  console.log(`http://127.0.0.1:${server.address().port}`);
});
