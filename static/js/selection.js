// Selecting several chats, to move, archive or delete them. It is loaded when first needed.
import { $, $$, actions, askToConfirm, fetchHtml, isOverlayOpen, load, toastingErrors } from './page.js';
import { refresh, showAll } from './sidebar.js';
import { news } from './socket.js';

const UNDO_MS = 8000;

const list = $('#chats');
const selected = new Map(); // each chat's id, with its row's dataset
const leaving = new Set(); // deleted, as far as the user can see
let bar;
let undoBar;
let pending = null; // {undo, deletion}: the last change, while it can be undone
let undoTimer;

const counted = (name, count) => bar.dataset[name].replace('{count}', count.toLocaleString(document.documentElement.lang));
const rows = () => $$('li[data-chat]', list);
const change = (chats, fields) => fetchHtml('/selection', { chats: chats.join(), ...fields });
const areArchived = () => selected.size > 0 && [...selected.values()].every(row => 'archived' in row);

export async function begin(row) {
  if (!bar) await addControls();
  bar.hidden = false;
  selected.set(row.chat, row);
  draw();
  $(`li[data-chat="${row.chat}"] .select`, list)?.focus();
}

async function addControls() {
  const controls = await fetchHtml('/selection');
  if (bar) return; // it was asked for twice
  [bar, undoBar] = controls.children;
  list.after(controls);
  new MutationObserver(draw).observe(list, { childList: true }); // as when it is refreshed, or grows
}

function draw() {
  for (const row of rows()) {
    row.hidden = leaving.has(row.dataset.chat);
    if (bar.hidden) $('.select', row)?.remove();
    else boxOf(row).checked = selected.has(row.dataset.chat);
  }
  const openChat = location.pathname.split('/')[2];
  for (const part of $$('#scroller, #dock')) part.inert = leaving.has(openChat);
  $('span', bar).textContent = counted('count', selected.size);
  for (const button of $$('.choices button', bar)) button.disabled = !selected.size;
  const archive = $('[data-do=archive-selected]', bar);
  archive.textContent = areArchived() ? archive.dataset.on : archive.dataset.off;
}

function boxOf(row) {
  if (!$('.select', row)) {
    const ariaLabel = $('a', row)?.textContent;
    row.prepend(Object.assign(document.createElement('input'), { type: 'checkbox', className: 'select', ariaLabel }));
  }
  return $('.select', row);
}

let lastClicked;

// While selecting, a click anywhere on a row ticks it, and with Shift all those up to it.
list.addEventListener('click', event => {
  const row = event.target.closest('li[data-chat]');
  if (!row || !bar || bar.hidden) return;
  if (!event.target.matches('.select')) event.preventDefault();
  const shown = rows().filter(each => each.checkVisibility());
  const ends = [shown.indexOf(row), shown.indexOf(event.shiftKey && shown.includes(lastClicked) ? lastClicked : row)];
  const isTicked = !selected.has(row.dataset.chat);
  for (const { dataset } of shown.slice(Math.min(...ends), Math.max(...ends) + 1)) {
    if (isTicked) selected.set(dataset.chat, { ...dataset });
    else selected.delete(dataset.chat);
  }
  lastClicked = row;
  draw();
});

actions['select-all'] = async () => {
  await showAll(Number(bar.dataset.most));
  const shown = rows().filter(each => each.checkVisibility());
  for (const row of shown.slice(0, bar.dataset.most)) selected.set(row.dataset.chat, { ...row.dataset });
  draw();
};

news.addEventListener('deleted', ({ detail }) => {
  for (const chat of detail.chats) selected.delete(chat);
  if (bar) draw();
});

function end() {
  bar.hidden = true;
  selected.clear();
  draw();
}

actions['end-selection'] = () => {
  end();
  $('#filter').focus();
};

$('#filter').addEventListener('change', () => bar && end()); // or chats that are out of sight would stay selected

$('#sidebar').addEventListener('keydown', event => {
  if (event.key !== 'Escape' || !bar || bar.hidden || isOverlayOpen()) return;
  event.preventDefault(); // or it would stop the reply too
  actions['end-selection']();
});

// Undo

function offerUndo(outcome, count, undoing) {
  settle();
  pending = undoing;
  end();
  undoBar.hidden = false;
  $('span', undoBar).textContent = counted(outcome, count);
  $('button', undoBar).focus();
  undoTimer = setTimeout(settleUnlessInUse, UNDO_MS);
}

// Someone who is pointing at Undo, or has come to it by keyboard, gets as long as they need.
function settleUnlessInUse() {
  const isPointedAt = matchMedia('(hover: hover)').matches && undoBar.matches(':hover');
  if (isPointedAt || $(':focus-visible', undoBar)) undoTimer = setTimeout(settleUnlessInUse, UNDO_MS / 4);
  else settle();
}

function takePending() {
  const taken = pending;
  pending = null;
  clearTimeout(undoTimer);
  if (undoBar?.contains(document.activeElement)) $('#filter').focus();
  if (undoBar) undoBar.hidden = true;
  return taken;
}

// A deletion is sent only now, since the server could not take it back.
const settle = toastingErrors(async () => {
  const deletion = takePending()?.deletion;
  if (!deletion) return;
  const { chats, keepNotes, askedAt } = deletion;
  const fields = { chats: chats.join(), keep_notes: keepNotes };
  try {
    await fetchHtml(`/selection/delete?waited=${Date.now() - askedAt}`, fields, { keepalive: true });
    await refresh();
  } finally {
    bringBack(chats); // those that are still listed
  }
});

addEventListener('pagehide', settle);

// By then the session would have ended.
$('#account-menu [data-signs-out]').addEventListener('submit', async event => {
  if (!pending?.deletion) return;
  event.preventDefault();
  await settle();
  event.target.requestSubmit();
});

actions['undo-selection'] = async () => {
  await takePending().undo();
};

function bringBack(chats) {
  for (const chat of chats) leaving.delete(chat);
  draw();
}

// Sets each chat's field back to what its row said.
async function restore(before, field, valueOf) {
  for (const value of new Set(before.map(valueOf))) {
    const chats = before.filter(row => valueOf(row) === value).map(row => row.chat);
    await change(chats, { [field]: value });
  }
}

actions['archive-selected'] = async () => {
  const before = [...selected.values()];
  const archived = !areArchived();
  await change([...selected.keys()], { archived });
  const undo = () => restore(before, 'archived', row => 'archived' in row);
  offerUndo(archived ? 'archived' : 'unarchived', before.length, { undo });
};

actions['move-selected'] = async () => {
  const { openDialog } = await load('folders');
  const before = [...selected.values()];
  const chats = [...selected.keys()];
  async function move(folder) {
    await change(chats, { folder });
    offerUndo('moved', chats.length, { undo: () => restore(before, 'folder', row => row.inFolder ?? '') });
  }
  openDialog(toastingErrors(move), before.some(row => 'inFolder' in row));
};

actions['delete-selected'] = async () => {
  const chats = [...selected.keys()];
  const consequences = await fetchHtml('/selection/delete', { chats: chats.join(), ask: 1 });
  const mustAsk = consequences.children.length > 0;
  if (mustAsk && !(await askToConfirm(bar.dataset.deleteThese, consequences, { isFinal: false }))) return;
  const deletion = { chats, keepNotes: mustAsk && Boolean($('#keep-notes')?.checked), askedAt: Date.now() };
  for (const chat of chats) leaving.add(chat);
  offerUndo('deleted', chats.length, { undo: () => bringBack(chats), deletion });
};
