// The chat page's buttons and keys. What they set off is in replies.js.
import * as activity from './activity.js';
import * as composer from './composer.js';
import {
  $,
  $$,
  actions,
  answerOf,
  fetchHtml,
  fromTemplate,
  isComposing,
  isOverlayOpen,
  phrases,
  toast,
  toastingErrors,
} from './page.js';
import { carryOn, catchUp, chatId, isReplying, sendNow, stop, sync } from './replies.js';
import { news } from './socket.js';
import { articleOf, articles, chat, keepsChats, thread } from './thread.js';

const DOWNLOAD_POLL_MS = 1000;

// The buttons of a message

function questionOf(article, text = article.dataset.text) {
  const files = $$('.file', article).map(link => ({ type: 'file', url: link.pathname, filename: link.dataset.name }));
  return { id: article.dataset.id, role: 'user', parts: [...files, { type: 'text', text }] };
}

async function copy(text) {
  if (navigator.clipboard) await navigator.clipboard.writeText(text);
  else copyOverPlainHttp(text);
  toast(phrases.copied);
}

function copyOverPlainHttp(text) {
  function fillClipboard(event) {
    event.clipboardData.setData('text/plain', text);
    event.preventDefault();
  }
  document.addEventListener('copy', fillClipboard, { once: true });
  document.execCommand('copy');
}

actions.copy = button => copy(button.closest('article').dataset.text);

thread.addEventListener(
  'click',
  toastingErrors(async ({ target }) => {
    if (target.matches('.copy-code')) await copy($('pre', target.closest('.code')).textContent);
  }),
);

actions.regenerate = button => {
  const all = articles();
  const above = all.slice(0, all.indexOf(button.closest('article')));
  const question = above.findLast(article => article.matches('.user'));
  if (question) sendNow({ trigger: 'regenerate-message', messages: [questionOf(question)] });
};

actions.edit = button => {
  const article = button.closest('article');
  const editor = fromTemplate('#editor');
  const box = $('textarea', editor);
  box.value = article.dataset.text;
  box.oninput = () => delete editor.dataset.sent;
  box.onkeydown = event => {
    if (event.key !== 'Escape' || isComposing(event)) return composer.sendOnEnter(event);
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
    if (box.value === article.dataset.text) return editor.reset();
    const went = sendNow({ messageId: article.dataset.id, messages: [questionOf(article, box.value)] });
    if (!went) return;
    editor.dataset.sent = '';
    if (!keepsChats) editor.remove();
    $('#box').focus();
  };
  article.append(editor);
  box.focus();
};

// Another tab has replaced a message that is being edited here.
thread.addEventListener('leaving', ({ detail: article }) => {
  const text = $('.editor:not([data-sent]) textarea', article)?.value;
  if (text && text !== article.dataset.text) composer.takeBack([{ text, files: [] }]);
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
  await fetchHtml(`/chat/${chatId}/update`, { branch: key });
  await sync();
  // The focus goes on to the same arrow of the new version, or to the other if that was the last.
  const arrows = $$('.branches button:enabled', articleOf(key) ?? thread);
  const nextArrow = arrows.find(arrow => arrow.ariaLabel === direction) ?? arrows[0];
  nextArrow?.focus();
};

actions.report = async button => {
  const message = button.closest('article').dataset.key;
  const isConfirmed = await answerOf($('#report'));
  if (!isConfirmed) return;
  await fetchHtml(`/chat/${chatId}/report`, { message, reason: $('#reason').value });
  $('#reason').value = '';
  toast(phrases.reported);
};

// The rest of the page

actions.stop = stop;

actions['choose-agent'] = async ({ value: slug }) => {
  if (location.pathname === '/') return location.assign(`/?agent=${slug}`);
  await fetchHtml(`/chat/${chatId}/update`, { agent: slug });
  location.reload();
};

async function showMemory(fields) {
  const query = new URLSearchParams({ agent: chat.agent, chat: chat.chat });
  $('#memory-body').replaceChildren(await fetchHtml(`/memory?${query}`, fields));
}

actions.memory = async () => {
  await showMemory();
  $('#memory').showModal();
};

$('#memory-body').onsubmit = toastingErrors(async event => {
  event.preventDefault();
  try {
    await showMemory(new FormData(event.target, event.submitter));
  } catch (error) {
    $('#memory').close(); // or it would cover the toast
    throw error;
  }
  $('#memory button').focus();
  await sync();
});

document.addEventListener('keydown', event => {
  if (event.key !== 'Escape' || isComposing(event) || event.defaultPrevented || isOverlayOpen()) return;
  if (event.shiftKey) $('#box').focus();
  else if (isReplying()) toastingErrors(stop)();
});

composer.events.addEventListener('queued', () => {
  for (const message of composer.queue) message.writtenDuringReply = isReplying();
  carryOn();
});

news.addEventListener('watching', catchUp);
news.addEventListener('changed', ({ detail }) => {
  if (detail.chat === chat.chat && activity.isIdle()) catchUp();
});
news.addEventListener('deleted', ({ detail }) => {
  if (detail.chats.includes(chat.chat)) location.replace('/');
});

async function followModelDownload() {
  const banner = $('#local-model');
  if (!banner || banner.dataset.stage === 'ready') return;
  const fresh = await fetchHtml('/local-model').catch(() => null);
  if (fresh) banner.replaceWith(fresh);
  setTimeout(followModelDownload, DOWNLOAD_POLL_MS);
}

followModelDownload();
