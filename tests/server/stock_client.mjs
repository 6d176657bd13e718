// node stock_client.mjs SERVER AGENT TOKEN http|websocket: the AI SDK's own chat class and transports, unchanged.
import assert from 'node:assert/strict';
import { setTimeout as pause } from 'node:timers/promises';
import * as ai from 'ai';
import WebSocket from 'ws';

const [server, agent, token, over] = process.argv.slice(2);
const headers = { Authorization: `Bearer ${token}` };
const steer = order => ({ text: `go @sim${JSON.stringify(order)}` });

class State {
  status = 'ready';
  constructor(messages) { this.messages = messages; }
  snapshot = structuredClone.bind(globalThis);
  pushMessage(message) { this.messages.push(structuredClone(message)); }
  popMessage() { this.messages.pop(); }
  replaceMessage(index, message) { this.messages[index] = structuredClone(message); }
}

class Chat extends ai.AbstractChat {
  constructor(id, messages = []) {
    const transport = over === 'http'
      ? new ai.DefaultChatTransport({ api: `${server}/api/v1/agents/${agent}/chat`, headers })
      : new ai.WebSocketChatTransport({ url: `${server}/ws/chat`, headers, body: { agent }, webSocket: WebSocket });
    super({ id, transport, state: new State(messages), sendAutomaticallyWhen: ai.lastAssistantMessageIsCompleteWithApprovalResponses });
  }

  async stored() {
    const page = await (await fetch(`${server}/api/v1/chats/${this.id}/messages`, { headers })).json();
    return ai.validateUIMessages({ messages: page.results });
  }

  async matchesTheServer(count) {
    assert.ifError(this.error);
    const outline = messages => messages.map(m => [m.id, m.metadata?.status, ...m.parts.map(p => [p.type, p.text, p.output, p.toolCallId && p.state])]);
    assert.equal(this.messages.length, count);
    assert.deepEqual(outline(await ai.validateUIMessages({ messages: this.messages })), outline(await this.stored()));
  }
}

async function eventually(test) {
  for (let tries = 0; !await test(); tries++) {
    assert.ok(tries < 1000, `never true: ${test}`);
    await pause(20);
  }
}

const chat = new Chat();
await chat.sendMessage(steer({ think: 'Hm.', tools: [[{ name: 'calculator', input: { expression: '6*7' } }, { name: 'calculator', input: {} }]] }));
await chat.matchesTheServer(2);
await chat.regenerate();
await chat.matchesTheServer(2);
await chat.sendMessage({ text: 'edited', messageId: chat.messages[0].id, files: [{ type: 'file', mediaType: 'text/plain', url: 'data:,hello' }] });
await chat.matchesTheServer(2);

for (const [approved, state, count] of [[true, 'output-available', 4], [false, 'output-denied', 6]]) {
  await chat.sendMessage(steer({ tools: [[{ name: 'current_time', input: {} }]] }));
  await chat.matchesTheServer(count);
  await chat.addToolApprovalResponse({ id: chat.lastMessage.parts.at(-1).approval.id, approved });
  await eventually(() => chat.error || (chat.status === 'ready' && chat.lastMessage.metadata.status === 'complete'));
  await chat.matchesTheServer(count);
  assert.equal(chat.lastMessage.parts.find(ai.isToolUIPart).state, state);
}

const sending = chat.sendMessage(steer({ words: 120, rate: 60 }));
await eventually(() => chat.messages[7]?.parts.some(part => part.text));
const reloaded = new Chat(chat.id, await chat.stored());
await Promise.all([reloaded.resumeStream(), sending]);
await reloaded.matchesTheServer(8);

chat.sendMessage(steer({ words: 5000, rate: 50 }));
await eventually(() => chat.messages[9]?.parts.some(part => part.text));
await chat.stop();
if (over === 'http') await fetch(`${server}/api/v1/chats/${chat.id}/stop`, { method: 'POST', headers });
await eventually(async () => (await chat.stored()).at(-1).metadata.status === 'stopped');

await chat.sendMessage(steer({ fault: 'error' }));
assert.match(chat.error.message, /provider failed/);
await chat.stored();
process.exit(0);
