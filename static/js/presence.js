// Tells the server that this chat is open, or being typed in, which decides whether its cache is kept warm.
// It is loaded when first needed, and only for an agent on autopilot.
import { $, fetchHtml } from './page.js';
import { chat, thread } from './thread.js';

const TYPING_MS = 60_000; // between two reports; the server believes one for half as long again
const OPEN_MS = 240_000;
const ABANDONED_MS = 30 * 60_000; // a tab that nobody has touched for this long no longer counts as open

let toldOfTypingAt = -Infinity;
let touchedAt = Date.now();

function tell(isTyping) {
  const query = new URLSearchParams({
    agent: chat.agent,
    chat: chat.chat,
    temporary: chat.temporary ?? '',
    folder: chat.chat ? '' : chat.newIn,
    model: thread.dataset.model,
    effort: thread.dataset.effort,
  });
  // It only saves time and money, so nobody is told if it fails.
  fetchHtml(`/presence?${query}`, { typing: isTyping }).catch(() => {});
}

function onInput() {
  touchedAt = Date.now();
  if (!$('#box').value || Date.now() - toldOfTypingAt < TYPING_MS) return;
  toldOfTypingAt = Date.now();
  tell(true);
}

$('#box').addEventListener('input', onInput);
$('#composer').addEventListener('submit', () => (toldOfTypingAt = -Infinity)); // a new pause begins
addEventListener('pointerdown', () => (touchedAt = Date.now()));
setInterval(() => {
  if (chat.chat && !document.hidden && Date.now() - touchedAt < ABANDONED_MS) tell(false);
}, OPEN_MS);
onInput();
