// Sends messages, follows replies, and catches up with whatever happened elsewhere.
import * as activity from './activity.js';
import * as composer from './composer.js';
import { $, $$, fetchHtml, phrases, toast } from './page.js';
import { markOpenChat } from './sidebar.js';
import { isConnected, isLastFrame, newId, request } from './socket.js';
import { articleOf, articles, chat, drawerFor, keepsChats, reloadThread, stickToEnd, thread } from './thread.js';

const ANNOUNCEMENT_MS = 5000;
const SYNC_RETRY_MS = 2000;
const BUSY_RETRY_MS = 1000;

export const chatId = chat.chat || newId();
let shownPath = location.pathname;
let syncing = Promise.resolve();
let announcementTimer;

const lastStatus = () => articles().at(-1)?.dataset.status;
export const isReplying = () => !activity.isIdle() || lastStatus() === 'streaming';
const sleep = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds));
const askServerToStop = () => fetchHtml(`/chat/${chatId}/stop`, {});

// Tells a screen reader.
function announce(text) {
  $('#status').textContent = text;
  clearTimeout(announcementTimer);
  // Cleared again, or browsing the page would meet the answer twice.
  announcementTimer = setTimeout(() => $('#status').replaceChildren(), ANNOUNCEMENT_MS);
}

// Makes the page show the stored chat. One runs at a time, so that an older answer never lands on a newer one.
export function sync() {
  syncing = syncing.then(showStoredChat).catch(error => {
    if (error.status !== 404) setTimeout(retrySync, SYNC_RETRY_MS);
    else if (keepsChats) location.replace('/');
  });
  return syncing;
}

function retrySync() {
  if (isConnected()) sync().then(carryOn);
}

async function showStoredChat() {
  if (chat.chat) await reloadThread(activity.keyBeingDrawn);
  const { agent, locked } = thread.dataset;
  if (agent && agent !== chat.agent) location.reload();
  if (locked || $('#box').disabled) composer.showRefusal(locked);
  $('#box').disabled = Boolean(locked);
}

export function catchUp() {
  const isReadingFarBack = Boolean(thread.dataset.newer); // syncing would jump to the end
  return isReadingFarBack ? carryOn() : sync().then(carryOn);
}

// Follows a reply that is running, or else sends the next queued message.
export async function carryOn() {
  $('#stop').hidden = !isReplying();
  if (!activity.isIdle() || !isConnected()) return;
  if (isReplying()) return exchange({ type: 'resume' });

  const [message] = composer.queue;
  if (!message) return;
  // Sending would deny a call that the user had not seen when they wrote this.
  if (message.writtenDuringReply && lastStatus() === 'awaiting-approval') return;
  await sendQueued(message);
}

async function sendQueued(message) {
  activity.prepare();
  message.sent = true;
  composer.draw();
  try {
    if (thread.dataset.newer) await sync();
    message.frame ??= await frameFor(message);
  } catch (error) {
    composer.takeBack();
    composer.showRefusal(error.message);
  }
  if (message.frame && isConnected()) exchange(message.frame, message);
  else activity.rest();
}

async function frameFor(message) {
  const last = articles().at(-1);
  const parent = last ? [{ id: last.dataset.id }] : [];
  const question = { id: message.id, role: 'user', parts: await composer.partsOf(message) };
  return { type: 'send', messages: [...parent, question] };
}

// Sends an edit, a regeneration or a decision, none of which can wait in the queue. Returns whether it went.
export function sendNow(frame) {
  let obstacle = thread.dataset.locked;
  if (!isConnected()) obstacle = phrases.offline;
  else if (isReplying()) obstacle ||= phrases.busy;
  if (obstacle) {
    toast(obstacle);
    return false;
  }
  composer.showRefusal('');
  exchange({ type: 'send', ...frame });
  return true;
}

export async function stop() {
  // What waits goes back into the box, or the next message would start at once.
  const firstUnsent = composer.queue[0]?.sent ? 1 : 0;
  composer.takeBack(composer.queue.splice(firstUnsent));
  if (activity.awaitsItsReply()) activity.keepStop();
  else await askServerToStop();
}

// Makes one request on the socket, and draws its reply. `queued` is the message of the queue that it sends, if any.
function exchange(frame, queued) {
  activity.ask();
  $('#stop').hidden = false;
  let drawChanges;

  async function handle(received) {
    const { chunk } = received;
    if (chunk?.type === 'start') {
      const { key } = chunk.messageMetadata;
      drawChanges = drawerFor(key);
      await onStart(key, frame, queued);
    } else if (chunk?.type === 'data-html') {
      drawChanges(chunk.data);
    } else if (isLastFrame(received)) {
      await onEnd(received, frame, queued);
    }
  }

  let handling = Promise.resolve(); // frames are handled in their order, although some wait for the network
  request({ ...frame, id: chatId, body: { agent: chat.agent } }, received => {
    handling = handling.then(() => handle(received));
  });
}

async function onStart(key, frame, queued) {
  chat.chat = chatId;
  activity.draw(key);
  if (activity.hasKeptStop()) askServerToStop().catch(error => toast(error.message));
  if (queued) composer.queue.shift();
  if (keepsChats && shownPath === '/') {
    shownPath = `/chat/${chatId}`;
    history.pushState(null, '', shownPath);
  }
  composer.draw();
  markOpenChat();
  announce(phrases.replying);
  await sync();
  if (frame.type === 'send') stickToEnd();
}

async function onEnd({ type, code, errorText }, frame, queued) {
  const key = activity.keyBeingDrawn();
  const hadStarted = key !== null;
  activity.end();
  const isUnstored = queued && !hadStarted;
  const cameTooEarly = code === 'chat_busy';

  if (isUnstored && (type === 'lost' || cameTooEarly)) {
    queued.sent = false; // so it is sent again; its id stops it from being stored twice
    if (cameTooEarly) queued.frame = null; // it will follow another message by then
  } else if (type === 'error') {
    if (isUnstored) composer.takeBack();
    composer.showRefusal(errorText);
  }
  if (type === 'end') announce(spokenText(articleOf(key)));
  composer.draw();

  await sync();
  if (type === 'error') await sleep(frame.type === 'resume' || cameTooEarly ? BUSY_RETRY_MS : 0);
  activity.rest();
  carryOn();
}

function spokenText(article) {
  if (!article) return '';
  const pieces = $$('.parts > :is(.prose, .approval), .notice span, .ended', article);
  return pieces.map(piece => piece.innerText).join('\n');
}

addEventListener('popstate', () => {
  if (location.pathname !== shownPath) location.reload();
});
