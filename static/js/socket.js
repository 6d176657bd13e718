// One socket for the page. It reconnects by itself, and tells `news` listeners what changed elsewhere.
import { abandonRequests, goToSignIn, phrases, timeZone, toast } from './page.js';

const SILENCE_MS = 40_000; // the server sends something every 25 s
const PING_MS = 5000;
const HTTP_CONNECTIONS = 6; // what browsers keep open to one host
const CHECK_MS = 5000;
const FIRST_RETRY_MS = 150;
const MAX_RETRY_MS = 5000;
const QUIET_FAILURES = 2; // the user is told only after this many in a row

export const news = new EventTarget();
const handlers = new Map(); // by request id
let socket;
let lastHeardAt;
let failures = 0;
let retryTimer;
let pingTimer;

export function newId() {
  const bytes = crypto.getRandomValues(new Uint8Array(10));
  return Array.from(bytes, byte => byte.toString(36)).join('');
}

export const isConnected = () => socket?.readyState === WebSocket.OPEN;

export const isLastFrame = frame => ['end', 'error', 'no-active', 'lost'].includes(frame.type);

// `handle` gets each frame of this request, and {type: 'lost'} if the socket drops first.
export function request(frame, handle) {
  const requestId = newId();
  handlers.set(requestId, handle);
  const body = { html: true, locale: document.documentElement.lang, timeZone, ...frame.body };
  if (frame.type === 'send') ping(); // first, since the message may take long to upload or to be read
  socket.send(JSON.stringify({ ...frame, requestId, body }));
}

// A connection can die without a sign. The server answers this at once, however busy its database is.
export function ping() {
  if (!isConnected()) return;
  socket.send(JSON.stringify({ type: 'ping', requestId: 'ping' }));
  pingTimer ??= setTimeout(dropAsDead, PING_MS);
}

function stopWaitingForPing() {
  clearTimeout(pingTimer);
  pingTimer = null;
}

function connect() {
  clearTimeout(retryTimer);
  lastHeardAt = Date.now();
  socket = new WebSocket(`${location.origin.replace('http', 'ws')}/ws/chat`);
  socket.onopen = () => request({ type: 'watch' }, passOnNews);
  socket.onmessage = ({ data }) => receive(JSON.parse(data));
  socket.onclose = drop;
}

function receive(frame) {
  lastHeardAt = Date.now();
  stopWaitingForPing();
  if (frame.code === 'unauthenticated') return goToSignIn();
  const handle = handlers.get(frame.requestId);
  if (isLastFrame(frame)) handlers.delete(frame.requestId);
  handle?.(frame);
}

function passOnNews(frame) {
  if (frame.type === 'error') drop();
  for (const detail of frame.news ?? []) news.dispatchEvent(new CustomEvent(detail.kind, { detail }));
}

function drop() {
  if (!socket) return;
  socket.onclose = socket.onmessage = socket.onopen = null;
  socket.close();
  socket = null;
  stopWaitingForPing();
  abandonRequests();

  const lost = [...handlers.values()];
  handlers.clear();
  for (const handle of lost) handle({ type: 'lost' });

  failures += 1;
  if (failures > QUIET_FAILURES) toast(phrases.offline, { lasting: true });
  const pause = Math.min(MAX_RETRY_MS, FIRST_RETRY_MS * 2 ** failures);
  const jitter = 0.5 + Math.random(); // so that a restart is not met by every tab at once
  retryTimer = setTimeout(connect, pause * jitter);
}

// The browser's idle HTTP connections have died with it. Using each of them up has it make new ones.
function dropAsDead() {
  drop();
  for (let count = 0; count < HTTP_CONNECTIONS; count++) {
    fetch('/healthz', { cache: 'no-store', signal: AbortSignal.timeout(1000) }).catch(() => {});
  }
}

// After sleep a socket can look open and be dead.
function check() {
  if (socket && Date.now() - lastHeardAt > SILENCE_MS) dropAsDead();
  if (!socket) connect();
}

news.addEventListener('watching', () => {
  if (failures > QUIET_FAILURES) toast('');
  failures = 0;
});
setInterval(check, CHECK_MS);
addEventListener('online', check);
document.addEventListener('visibilitychange', check);
connect();
