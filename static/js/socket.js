// One socket for the page. It reconnects by itself, and tells `news` listeners what changed elsewhere.
import { phrases, signIn, timeZone, toast } from './page.js';

const SILENCE = 40_000; // the server sends something every 15 s
const handlers = new Map();
export const news = new EventTarget();
export const newId = () => [...crypto.getRandomValues(new Uint8Array(10))].map(n => n.toString(36)).join('');
let socket, heard, failures = 0, retry;

export const connected = () => socket?.readyState === WebSocket.OPEN;

// `handle` gets each frame of this request, and {type: 'lost'} if the socket drops first.
export function request(frame, handle) {
  const requestId = newId();
  handlers.set(requestId, handle);
  const body = { html: true, locale: document.documentElement.lang, timeZone, ...frame.body };
  socket.send(JSON.stringify({ ...frame, requestId, body }));
}

function connect() {
  clearTimeout(retry);
  heard = Date.now();
  socket = new WebSocket(`${location.origin.replace('http', 'ws')}/ws/chat`);
  socket.onopen = () => request({ type: 'watch' }, frame => {
    if (frame.type === 'error') drop();
    for (const detail of frame.news ?? []) news.dispatchEvent(new CustomEvent(detail.kind, { detail }));
  });
  socket.onmessage = ({ data }) => {
    const frame = JSON.parse(data), handle = handlers.get(frame.requestId);
    heard = Date.now();
    if (frame.code === 'unauthenticated') return signIn();
    if (['end', 'error', 'no-active'].includes(frame.type)) handlers.delete(frame.requestId);
    handle?.(frame);
  };
  socket.onclose = drop;
}

function drop() {
  if (!socket) return;
  socket.onclose = socket.onmessage = socket.onopen = null;
  socket.close();
  socket = null;
  const lost = [...handlers.values()];
  handlers.clear();
  for (const handle of lost) handle({ type: 'lost' });
  if (++failures > 2) toast(phrases.offline, true);
  retry = setTimeout(connect, Math.min(5000, 150 * 2 ** failures) * (0.5 + Math.random()));
}

// After sleep a socket can look open and be dead.
function check() {
  if (socket && Date.now() - heard > SILENCE) drop();
  if (!socket) connect();
}

news.addEventListener('watching', () => {
  if (failures > 2) toast('');
  failures = 0;
});
setInterval(check, 5000);
addEventListener('online', check);
document.addEventListener('visibilitychange', check);
connect();
