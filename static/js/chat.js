// The chat page: sends messages, follows replies, and catches up with whatever happened elsewhere.
import * as composer from './composer.js';
import { $, $$, actions, answer, ask, composing, fromTemplate, phrases, reporting, toast } from './page.js';
import { mark } from './sidebar.js';
import { connected, newId, news, request } from './socket.js';
import { articleOf, articles, chat, drawing, follow, reload, thread } from './thread.js';

const id = chat.chat || newId();
let shownPath = location.pathname;
let active = null; // the request whose reply is being drawn
let syncing = Promise.resolve();

let silence;
function announce(text) {
  $('#status').textContent = text;
  clearTimeout(silence);
  silence = setTimeout(() => $('#status').replaceChildren(), 5000); // or browsing the page would meet the answer twice
}
const replying = () => Boolean(active) || articles().at(-1)?.dataset.status === 'streaming';

// One at a time, so that an older answer never lands on a newer one.
function sync() {
  syncing = syncing.then(async () => {
    if (chat.chat) await reload(() => active?.key);
    if (thread.dataset.agent && thread.dataset.agent !== chat.agent) location.reload();
    if (thread.dataset.locked || $('#box').disabled) composer.refuse(thread.dataset.locked);
    $('#box').disabled = Boolean(thread.dataset.locked);
  }).catch(error => {
    if (error.status === 404 && chat.mode !== 'none') location.replace('/');
    else if (error.status !== 404) setTimeout(() => connected() && sync().then(carryOn), 2000);
  });
  return syncing;
}

// Follows a reply that is running, or else sends the next queued message.
async function carryOn() {
  $('#stop').hidden = !replying();
  if (active || !connected()) return;
  if (replying()) return watch({ type: 'resume' });
  const [message] = composer.queue;
  // Sending would deny a call that the user had not seen when they wrote this.
  if (!message || (message.early && articles().at(-1)?.dataset.status === 'awaiting-approval')) return;
  active = {};
  message.sent = true;
  composer.draw();
  try {
    if (thread.dataset.newer) await sync();
    const before = articles().slice(-1).map(article => ({ id: article.dataset.id }));
    message.frame ??= { type: 'send', messages: [...before, { id: message.id, role: 'user', parts: await composer.partsOf(message) }] };
  } catch (error) {
    composer.takeBack();
    composer.refuse(error.message);
  }
  active = null;
  if (message.frame && connected()) watch(message.frame, message);
}

function watch(frame, queued) {
  const mine = active = {};
  let steps = Promise.resolve(), draw;
  $('#stop').hidden = false;

  async function handle({ type, chunk, code, errorText }) {
    if (chunk?.type === 'start') {
      [chat.chat, mine.started] = [id, true];
      if (mine.stopWanted) ask(`/chat/${id}/stop`, {}).catch(error => toast(error.message));
      if (queued) composer.queue.shift();
      if (chat.mode !== 'none' && shownPath === '/') history.pushState(null, '', shownPath = `/chat/${id}`);
      composer.draw();
      mark();
      announce(phrases.replying);
      draw = drawing(mine.key = chunk.messageMetadata.key);
      await sync();
      if (frame.type === 'send') follow();
    } else if (chunk?.type === 'data-html') {
      draw(chunk.data);
    } else if (['end', 'error', 'no-active', 'lost'].includes(type)) {
      const unstored = queued && !mine.key;
      // One that was lost, or came too early, is sent again. Its id stops it from being stored twice.
      if (unstored && (type === 'lost' || code === 'chat_busy')) Object.assign(queued, { sent: false }, code && { frame: null });
      else if (type === 'error') {
        if (unstored) composer.takeBack();
        composer.refuse(errorText);
      }
      if (type === 'end') announce($$('.parts > :is(.prose, .approval), .notice span, .ended', articleOf(mine.key) ?? document.head).map(part => part.innerText).join('\n'));
      composer.draw();
      mine.key = null;
      await sync();
      if (type === 'error') await new Promise(resolve => setTimeout(resolve, frame.type === 'resume' || code === 'chat_busy' ? 1000 : 0));
      active = null;
      carryOn();
    }
  }
  request({ ...frame, id, body: { agent: chat.agent } }, received => { steps = steps.then(() => handle(received)); });
}

function sendNow(frame) {
  if (!connected()) return toast(phrases.offline);
  if (replying() || thread.dataset.locked) return toast(thread.dataset.locked || phrases.busy);
  composer.refuse('');
  watch({ type: 'send', ...frame });
  return true;
}

function messageOf(article, text = article.dataset.text) {
  const files = $$('.file', article).map(link => ({ type: 'file', url: link.pathname, filename: link.dataset.name }));
  return { id: article.dataset.id, role: 'user', parts: [...files, { type: 'text', text }] };
}

async function copy(text) {
  if (navigator.clipboard) await navigator.clipboard.writeText(text);
  else { // a site on plain HTTP has only the old way
    document.addEventListener('copy', event => {
      event.clipboardData.setData('text/plain', text);
      event.preventDefault();
    }, { once: true });
    document.execCommand('copy');
  }
  toast(phrases.copied);
}

async function showMemory(fields) {
  const query = new URLSearchParams({ agent: chat.agent, chat: chat.chat });
  $('#memory-body').replaceChildren(await ask(`/memory?${query}`, fields));
}

Object.assign(actions, {
  async stop() {
    composer.takeBack(composer.queue.splice(composer.queue[0]?.sent ? 1 : 0)); // or the next would start at once
    if (active && !active.started) active.stopWanted = true;
    else await ask(`/chat/${id}/stop`, {});
  },
  copy: button => copy(button.closest('article').dataset.text),
  regenerate(button) {
    const all = articles(), question = all.slice(0, all.indexOf(button.closest('article'))).findLast(a => a.matches('.user'));
    if (question) sendNow({ trigger: 'regenerate-message', messages: [messageOf(question)] });
  },
  edit(button) {
    const article = button.closest('article'), editor = fromTemplate('#editor'), box = $('textarea', editor);
    box.value = article.dataset.text;
    box.oninput = () => delete editor.dataset.sent;
    box.onkeydown = event => {
      if (event.key !== 'Escape' || composing(event)) return composer.sendsOnEnter(event);
      event.preventDefault();
      editor.reset();
    };
    editor.onreset = () => {
      editor.remove();
      button.focus();
    };
    // It stays until the edit is stored and replaces this message, so a refusal loses nothing.
    editor.onsubmit = event => {
      event.preventDefault();
      if (box.value === article.dataset.text) editor.reset();
      else if (sendNow({ messageId: article.dataset.id, messages: [messageOf(article, box.value)] })) {
        editor.dataset.sent = '';
        if (chat.mode === 'none') editor.remove();
        $('#box').focus();
      }
    };
    article.append(editor);
    box.focus();
  },
  decide(button) {
    const { id: messageId } = button.closest('article').dataset;
    const approval = { id: button.closest('[data-approval]').dataset.approval, approved: Boolean(button.value) };
    sendNow({ messageId, messages: [{ id: messageId, role: 'assistant', parts: [{ state: 'approval-responded', approval }] }] });
  },
  async branch(button) {
    const key = button.value, label = button.ariaLabel;
    await ask(`/chat/${id}/update`, { branch: key });
    await sync();
    const arrows = $$('.branches button:enabled', articleOf(key) ?? thread);
    (arrows.find(arrow => arrow.ariaLabel === label) ?? arrows[0])?.focus();
  },
  async report(button) {
    const message = button.closest('article').dataset.key;
    if (!await answer($('#report'))) return;
    await ask(`/chat/${id}/report`, { message, reason: $('#reason').value });
    $('#reason').value = '';
    toast(phrases.reported);
  },
  async 'choose-agent'({ value }) {
    if (location.pathname === '/') return location.assign(`/?agent=${value}`);
    await ask(`/chat/${id}/update`, { agent: value });
    location.reload();
  },
  async memory() {
    await showMemory();
    $('#memory').showModal();
  },
});

$('#memory-body').onsubmit = reporting(async event => {
  event.preventDefault();
  await showMemory(new FormData(event.target, event.submitter)).catch(error => {
    $('#memory').close();
    throw error;
  });
  $('#memory button').focus();
  await sync();
});
thread.addEventListener('click', reporting(async ({ target }) => {
  if (target.matches('.copy-code')) await copy($('pre', target.closest('.code')).textContent);
}));
document.addEventListener('keydown', event => {
  if (event.key !== 'Escape' || composing(event) || event.defaultPrevented || $(':popover-open, dialog[open]')) return;
  if (event.shiftKey) $('#box').focus();
  else if (replying()) reporting(actions.stop)();
});

const catchUp = () => (thread.dataset.newer ? carryOn() : sync().then(carryOn));
composer.events.addEventListener('queued', () => {
  const early = replying();
  for (const message of composer.queue) message.early = early;
  carryOn();
});
thread.addEventListener('leaving', ({ detail: article }) => {
  const text = $('.editor:not([data-sent]) textarea', article)?.value;
  if (text && text !== article.dataset.text) composer.takeBack([{ text, files: [] }]);
});
news.addEventListener('watching', catchUp);
news.addEventListener('changed', ({ detail }) => detail.chat === chat.chat && !active && catchUp());
news.addEventListener('deleted', ({ detail }) => detail.chats.includes(chat.chat) && location.replace('/'));
addEventListener('popstate', () => location.pathname !== shownPath && location.reload());

(async function watchDownload() {
  const banner = $('#local-model');
  if (!banner || banner.dataset.stage === 'ready') return;
  await ask('/local-model').then(fresh => banner.replaceWith(fresh), () => {});
  setTimeout(watchDownload, 1000);
})();
