// Sends messages, follows replies, and catches up with whatever happened elsewhere.
import * as composer from './composer.js';
import { $, $$, fetchHtml, goToNewChat, phrases, toast } from './page.js';
import { showOpenChat } from './sidebar.js';
import { isConnected, isLastFrame, ping, request } from './socket.js';
import { articleOf, articles, chat, drawerFor, keepsChats, reloadThread, stickToEnd, thread } from './thread.js';

const ANNOUNCEMENT_MS = 5000;
const RETRY_MS = 2000;
const BUSY_RETRY_MS = 1000;

export const { chatId } = composer;
let shownPath = location.pathname;
let syncing = Promise.resolve();
let announcementTimer;

// The request that this tab has open, of which there is one at a time. It goes through these in order:
//   {queued}         while its files are read, and until its reply starts
//   {queued, key}    while that reply is drawn
//   {hasEnded}       until the page has caught up
// Stop adds `isStopped` at any point, since until a reply starts the server has nothing to stop.
let current = null;

const last = () => articles().at(-1)?.dataset ?? {};
const keyBeingDrawn = () => (current?.hasEnded ? null : current?.key);
const sleep = milliseconds => new Promise(resolve => setTimeout(resolve, milliseconds));
export const isReplying = () => Boolean(current) || last().status === 'streaming';

// Tells a screen reader.
function announce(text) {
  $('#status').textContent = text;
  clearTimeout(announcementTimer);
  // Cleared again, or browsing the page would meet the answer twice.
  announcementTimer = setTimeout(() => $('#status').replaceChildren(), ANNOUNCEMENT_MS);
}

// Makes the page show the stored chat. One runs at a time, so that an older answer never lands on a newer one.
// `place` is that of `reloadThread`.
export function sync(place) {
  syncing = syncing
    .then(() => showStoredChat(place))
    .catch(error => {
      if (error.status !== 404) setTimeout(() => isConnected() && catchUp(), RETRY_MS);
      else if (keepsChats) leaveDeletedChat();
    });
  return syncing;
}

function leaveDeletedChat() {
  composer.moveToNewChat(); // or what waits would be sent, and bring the chat back
  goToNewChat();
}

async function showStoredChat(place) {
  if (chat.chat) await reloadThread(keyBeingDrawn, place);
  composer.draw();
  const { agent, locked } = thread.dataset;
  if (agent && agent !== chat.agent) location.reload();
  if (locked || $('#box').disabled) composer.showRefusal(locked);
  $('#box').disabled = Boolean(locked);
}

export const catchUp = () => sync().then(carryOn);

// Follows a reply that is running, or else sends the next queued message.
function carryOn() {
  $('#stop').hidden = !isReplying();
  if (current || !isConnected()) return;
  if (isStopOwed && isUnfinished()) stopReply(last().key);
  isStopOwed = false;
  if (isReplying()) return exchange({ type: 'resume' }, {});

  const [message] = composer.queue;
  if (!message || thread.dataset.viewing) return;
  // Its writer had not seen how the reply would end. Sending would deny a call, or undo a Stop in another tab.
  if (message.isBehindAReply && last().status === 'awaiting-approval') return;
  if (message.isBehindAReply && last().status === 'stopped' && !message.wasSent) return composer.takeBack();
  sendQueued(message);
}

export function onQueued() {
  const hasOpenReply = current ? !current.hasEnded && !current.isStopped : last().status === 'streaming';
  for (const message of composer.queue) message.isBehindAReply = hasOpenReply && !stoppedKeys.has(last().key);
  carryOn();
}

async function sendQueued(message) {
  current = { queued: message, isStopped: message.isStopped };
  message.wasSent = true;
  $('#stop').hidden = false;
  composer.draw();
  stickToEnd();
  try {
    message.parts ??= await composer.partsOf(message);
  } catch (error) {
    composer.takeBack();
    composer.showRefusal(error.message);
  }
  // It names no parent, and so follows the chat's newest turn even if this page has not seen that yet.
  const messages = [{ id: message.id, role: 'user', parts: message.parts }];
  if (message.parts && isConnected()) return exchange({ type: 'send', messages }, current);
  current = null;
  carryOn();
}

// Sends an edit, a regeneration or a decision, none of which can wait in the queue. Returns whether it went.
export function sendNow(frame) {
  let obstacle = thread.dataset.viewing ? $('#other-version span').textContent : thread.dataset.locked;
  if (!isConnected()) obstacle = phrases.offline;
  else if (isReplying()) obstacle ||= phrases.busy;
  if (obstacle) {
    toast(obstacle);
    return false;
  }
  composer.showRefusal('');
  exchange({ type: 'send', ...frame }, {});
  return true;
}

// Stop

const stoppedKeys = new Set();
let isStopOwed = false; // to a reply whose connection was lost before this tab had heard of it
const isUnfinished = () => ['streaming', 'awaiting-approval'].includes(last().status);

export function stop() {
  // What waits goes back into the box, or the next message would start at once.
  const [first] = composer.queue;
  composer.takeBack(composer.queue.splice(first?.wasSent ? 1 : 0));
  if (first?.wasSent) first.isStopped = true; // it may be stored, so it is sent to the end
  if (current) current.isStopped = true;
  ping();
  const key = current?.key ?? (isUnfinished() && !current?.queued && last().key);
  if (key) stopReply(key);
}

// Asks until the server has heard. It names the reply, so that it cannot stop a later one.
async function stopReply(key) {
  stoppedKeys.add(key);
  try {
    await fetchHtml(`/chat/${chatId}/stop`, { reply: key }, { timeout: 2 * RETRY_MS });
  } catch (error) {
    const isRefused = error.status < 500;
    toast(isRefused ? error.message : phrases.stopWaits);
    if (!isRefused) setTimeout(stopReply, RETRY_MS, key);
  }
}

// One request on the socket, and the drawing of its reply

function exchange(frame, asked) {
  current = asked;
  $('#stop').hidden = false;
  let drawChanges;

  async function handle(received) {
    const { chunk } = received;
    if (chunk?.type === 'start') {
      drawChanges = drawerFor(chunk.messageMetadata.key);
      await onStart(chunk.messageMetadata.key, frame);
    } else if (chunk?.type === 'data-html') {
      drawChanges(chunk.data);
    } else if (chunk?.type === 'data-waiting') {
      showWait(chunk.data.notice);
    } else if (isLastFrame(received)) {
      showWait('');
      await onEnd(received, frame);
    }
  }

  let handling = Promise.resolve(); // frames are handled in their order, although some wait for the network
  request(
    {
      ...frame,
      id: chatId,
      body: {
        agent: chat.agent,
        temporary: Boolean(chat.temporary),
        folder: chat.newIn || null,
        ...unstoredChoice(),
        ...frame.body,
      },
    },
    received => {
      handling = handling.then(() => handle(received));
    },
  );
}

// A stored chat has its model already, and another tab may have changed it.
function unstoredChoice() {
  const { model, effort, modelLabel } = thread.dataset;
  const isWanted = modelLabel && !(chat.chat && keepsChats);
  return isWanted ? { model, effort } : {};
}

function showWait(notice) {
  Object.assign($('#waiting'), { hidden: !notice, textContent: notice });
}

async function onStart(key, frame) {
  chat.chat = chatId;
  current.key = key;
  if (current.queued) composer.markStored();
  if (current.isStopped) stopReply(key);
  else if (!stoppedKeys.has(key)) for (const message of composer.queue) message.isBehindAReply = true;
  if (keepsChats && shownPath === '/') {
    shownPath = `/chat/${chatId}`;
    history.pushState(null, '', shownPath);
  }
  composer.draw();
  announce(phrases.replying);
  if (frame.type === 'resume') return sync();
  showOpenChat(keepsChats && !chat.temporary && chat.agent);
  await sync({ atEnd: true });
  stickToEnd();
}

async function onEnd({ type, code, errorText }, frame) {
  const { key, queued } = current;
  current.hasEnded = true;
  const isUnanswered = queued && !key;
  const cameTooEarly = code === 'chat_busy';

  if (isUnanswered && cameTooEarly) {
    Object.assign(queued, { wasSent: false, isBehindAReply: true });
    if (queued.isStopped) composer.takeBack();
  } else if (type === 'error') {
    if (isUnanswered) composer.takeBack();
    composer.showRefusal(errorText);
  } else if (type === 'lost' && frame.type === 'send' && !queued && !key) {
    isStopOwed = Boolean(current.isStopped);
    toast(phrases.offline); // a queued message is sent again instead, and its id keeps it from being stored twice
  }
  if (type === 'end') announce(spokenText(articleOf(key)));
  composer.draw();

  if (isConnected()) await sync(); // or else the next socket has it done
  if (type === 'error' && (frame.type === 'resume' || cameTooEarly)) await sleep(BUSY_RETRY_MS);
  current = null;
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
