// The chat page's buttons and keys. What they set off is in replies.js.
import * as composer from './composer.js';
import {
  $,
  $$,
  actions,
  answerOf,
  copy,
  fetchHtml,
  fromTemplate,
  goToNewChat,
  isComposing,
  isOverlayOpen,
  load,
  phrases,
  setCookie,
  toast,
  toastingErrors,
  warnOfUnsaved,
} from './page.js';
import { catchUp, chatId, isReplying, onQueued, sendNow, stop, sync } from './replies.js';
import { deleteChat } from './sidebar.js';
import { news } from './socket.js';
import { articleOf, articles, chat, holdAt, keepsChats, stickToEnd, thread } from './thread.js';

const DOWNLOAD_POLL_MS = 1000;
const STAYING_MS = 60_000; // after which a chat that is only being read counts as open

// The buttons of a message

const filesOf = article =>
  $$('.file:not([data-is-gone])', article).map(link => ({ name: link.dataset.name, storedAt: link.pathname }));

async function questionOf(article, text = article.dataset.text, files = filesOf(article)) {
  return { id: article.dataset.id, role: 'user', parts: await composer.partsOf({ text, files }) };
}

actions.copy = button => copy(button.closest('article').dataset.text);

thread.addEventListener(
  'click',
  toastingErrors(async event => {
    const { target } = event;
    if (target.matches('.copy-code')) await copy($('pre', target.closest('.code')).textContent);
    if (target.matches('.save-code, .save-table, .preview-code')) await (await load('blocks')).press(target);
    const link = target.closest('.citation:not([target]), .file:has(img)');
    if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
    event.preventDefault();
    const { showPicture, showPlace } = await load('viewers');
    await (link.matches('.citation') ? showPlace(link) : showPicture(link));
  }),
);

function confirmRepeat(warning) {
  $('#repeat p').textContent = warning;
  return answerOf($('#repeat'));
}

async function regenerate(button, body) {
  const reply = button.closest('article');
  if (reply.dataset.repeats && !(await confirmRepeat(reply.dataset.repeats))) return;
  const all = articles();
  const above = all.slice(0, Math.max(0, all.indexOf(reply)));
  const question = above.findLast(article => article.matches('.user'));
  if (question) sendNow({ trigger: 'regenerate-message', messages: [await questionOf(question)], body });
}

actions.regenerate = regenerate;
actions['open-models'] = async button => (await load('models')).openMenu(button, regenerate);

function openEditor(article, text = article.dataset.text) {
  const editor = fromTemplate('#editor');
  const box = $('textarea', editor);
  const picker = $('input', editor);
  let files;
  function showFiles(all) {
    files = all;
    const chipOf = file => composer.chip(file.name, () => showFiles(files.filter(other => other !== file)));
    $('.chips', editor).replaceChildren(...files.map(chipOf));
  }
  showFiles(filesOf(article));
  editor.attach.onclick = () => picker.click();
  function attach(added) {
    const all = [...files, ...added];
    if (composer.fitInAMessage(all)) showFiles(all);
  }
  picker.onchange = () => {
    attach(picker.files);
    picker.value = '';
  };
  box.onpaste = composer.takingPastedFiles(attach);
  editor.ondrop = event => {
    if (!event.dataTransfer.files.length) return;
    event.preventDefault(); // which tells the composer that they are taken
    attach(event.dataTransfer.files);
  };
  const hasSameFiles = () => files.length === filesOf(article).length && files.every(file => file.storedAt);
  warnOfUnsaved(() => editor.isConnected && !hasSameFiles()); // drafts hold only text
  box.value = text;
  box.oninput = () => {
    composer.saveDrafts();
    editor.scrollIntoView({ block: 'nearest' });
  };
  box.onkeydown = event => {
    if (event.key !== 'Escape' || isComposing(event)) return composer.sendOnEnter(event);
    event.preventDefault();
    editor.reset();
  };
  editor.onreset = () => {
    editor.remove();
    composer.saveDrafts();
    $('[data-do=edit]', article)?.focus();
    sync(); // since a message is not redrawn under its editor
  };
  // It stays until the edit is stored and replaces this message, so a refusal loses nothing.
  editor.onsubmit = toastingErrors(async event => {
    event.preventDefault();
    if (box.value === article.dataset.text && hasSameFiles()) return editor.reset();
    const went = sendNow({ messageId: article.dataset.id, messages: [await questionOf(article, box.value, files)] });
    if (!went) return;
    if (!keepsChats) editor.remove();
    $('#box').focus();
  });
  stickToEnd(false); // or whatever changes below would pull it out of view
  article.append(editor);
  composer.saveDrafts();
  box.focus({ preventScroll: true });
  editor.scrollIntoView({ block: 'nearest' });
}

actions.edit = button => openEditor(button.closest('article'));
for (const { id: key, text } of composer.openEdits) openEditor(articleOf(key), text);

// A message that is being edited has been replaced. Unless that was by this very edit, its words go into the box.
thread.addEventListener('leaving', ({ detail: { article, wanted } }) => {
  const text = $('.editor textarea', article)?.value;
  const isStored = text && [article, ...wanted].some(({ dataset }) => dataset.text.trim() === text.trim());
  if (text && !isStored) composer.takeBack([{ text, files: [] }]);
});

actions.decide = button => {
  const messageId = button.closest('article').dataset.id;
  const approval = { id: button.closest('[data-approval]').dataset.approval, approved: Boolean(button.value) };
  const reply = { id: messageId, role: 'assistant', parts: [{ state: 'approval-responded', approval }] };
  sendNow({ messageId, messages: [reply] });
};

actions.branch = async button => {
  const key = button.value;
  const direction = button.ariaLabel;
  const { depth } = button.closest('article').dataset;
  const { top } = button.getBoundingClientRect();
  stickToEnd(false);
  await fetchHtml(`/chat/${chatId}/update`, { branch: key });
  thread.dataset.viewing = '';
  await sync({ around: depth });
  // The focus goes on to the same arrow of the new version, or to the other if that was the last.
  const arrows = $$('.branches button:enabled', articleOf(key) ?? thread);
  const nextArrow = arrows.find(arrow => arrow.ariaLabel === direction) ?? arrows[0];
  if (!nextArrow) return;
  holdAt(nextArrow, top);
  nextArrow.focus({ preventScroll: true });
};

actions.report = async button => {
  const message = button.closest('article').dataset.key;
  const isConfirmed = await answerOf($('#report'));
  if (!isConfirmed) return;
  await fetchHtml(`/chat/${chatId}/report`, { message, reason: $('#reason').value });
  $('#reason').value = '';
  toast(phrases.reported);
};

actions.rate = async button => {
  const thumb = button.ariaPressed === 'true' ? '' : button.value;
  await fetchHtml(`/chat/${chatId}/rate`, { message: button.closest('article').dataset.key, thumb });
  // Here too, since older messages are not drawn again.
  for (const each of $$('[data-do=rate]', button.parentNode)) each.ariaPressed = each.value === thumb;
};

actions['read-aloud'] = async button => (await load('reading_aloud')).toggle(button);
thread.classList.toggle('silent', !window.speechSynthesis);

// The rest of the page

actions.stop = stop;

actions.suggest = ({ textContent }) => {
  composer.takeBack([{ text: textContent, files: [] }]);
  $('#box').focus();
};

actions.dictate = async () => (await load('dictation')).toggle();
if (!navigator.mediaDevices) $('#dictate')?.remove(); // as over plain HTTP

$('#box').addEventListener('input', async ({ target }) => {
  if (target.value.startsWith('/')) (await load('prompts').catch(() => null))?.follow();
});

actions['choose-agent'] = async ({ value: slug }) => {
  if (location.pathname === '/') {
    const query = new URLSearchParams(location.search);
    query.set('agent', slug);
    return location.assign(`/?${query}`);
  }
  await fetchHtml(`/chat/${chatId}/update`, { agent: slug });
  location.reload();
};

actions['delete-open-chat'] = () => deleteChat(chatId);

// Memory

const memory = () => load('memory');

actions.memory = async () => (await memory()).openPanel();

actions.remember = async button => {
  const article = button.closest('article');
  const selected = $('.bubble', article).contains(getSelection().anchorNode) ? getSelection().toString().trim() : '';
  (await memory()).offerToRemember(article, selected);
};

actions['undo-note'] = async button => {
  const receipt = button.closest('.receipt');
  await fetchHtml('/notes/change', { action: 'undo', note: button.value });
  // Here too, since a reply that is still running is not drawn again.
  $('span', receipt).textContent = phrases.noteRemoved;
  button.remove();
  $('#scroller').focus({ preventScroll: true });
  await sync();
};

if ($('article.found')) load('landing');

document.addEventListener('keydown', event => {
  if (event.key !== 'Escape' || isComposing(event) || event.defaultPrevented || isOverlayOpen()) return;
  if (event.shiftKey) $('#box').focus();
  else if (isReplying()) stop();
});

composer.events.addEventListener('queued', onQueued);

if ('autopilot' in chat) {
  const reportPresence = () => load('presence').catch(() => {});
  $('#box').addEventListener('input', reportPresence, { once: true });
  setTimeout(reportPresence, STAYING_MS);
}

thread.addEventListener('endloaded', catchUp); // a reply may be running there
news.addEventListener('watching', catchUp);
news.addEventListener('changed', ({ detail }) => {
  if (chat.chat && [chat.chat, ''].includes(detail.chat)) catchUp();
});
news.addEventListener('deleted', ({ detail }) => {
  if (detail.chats.includes(chat.chat)) goToNewChat();
  else if (chat.chat) catchUp(); // its search results and receipts may name the other
});

actions['dismiss-local-model'] = () => {
  setCookie('localModel', 'dismissed');
  $('#local-model').remove();
  $('#box').focus();
};

async function followModelDownload() {
  const banner = $('#local-model');
  if (!banner || banner.dataset.stage === 'ready') return;
  const fresh = await fetchHtml('/local-model').catch(() => null);
  if (fresh) banner.replaceWith(fresh); // with nothing, once there is a provider
  setTimeout(followModelDownload, DOWNLOAD_POLL_MS);
}

followModelDownload();
