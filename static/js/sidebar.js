// The list of chats, its menu, its search, and the shortcuts of every page that has it.
import * as drafts from './drafts.js';
import {
  $,
  $$,
  actions,
  askToConfirm,
  fetchHtml,
  fromTemplate,
  goToNewChat,
  isComposing,
  isOverlayOpen,
  load,
  phrases,
  placeMenu,
  toastingErrors,
} from './page.js';
import { news } from './socket.js';

const ANCHOR_ROWS = 3;

const list = $('#chats');
const filter = $('#filter');
const menu = $('#chat-menu');
const phone = matchMedia('(width < 48rem)');
const endOfList = new IntersectionObserver(toastingErrors(loadNextPage), { root: list, rootMargin: '300px' });
let chosen; // the dataset of the row whose menu was opened
let placeOnLastPage = JSON.parse(sessionStorage.place ?? null);
let newestRefresh = 0;
let skippedRefresh = false;

const rowOf = id => $(`li[data-chat="${id}"]`, list);
const folders = () => load('folders');
const fetchList = query => fetchHtml(`/sidebar?${new URLSearchParams({ show: filter.value, ...query })}`);

function markOpenChat() {
  for (const link of $$('a', list)) link.ariaCurrent = link.pathname === location.pathname ? 'page' : null;
}

// A message was sent to this agent, so its chat is now the newest, and not archived.
export function showOpenChat(agent) {
  markOpenChat();
  if (!agent || ['', 'no-apps', `agent:${agent}`].includes(filter.value)) return;
  filter.value = '';
  filter.onchange();
}

function afterListChanged() {
  markOpenChat();
  if ($('[data-folder]', list)) folders().then(({ reopen }) => reopen());
  const placeholder = $('[data-cursor]', list);
  if (placeholder) endOfList.observe(placeholder);
}

async function loadNextPage(entries) {
  for (const { target: placeholder } of entries.filter(entry => entry.isIntersecting)) {
    endOfList.unobserve(placeholder);
    await replaceWithNextPage(placeholder, 0);
    afterListChanged();
  }
}

async function replaceWithNextPage(placeholder, count) {
  const page = await fetchList({ cursor: placeholder.dataset.cursor, count });
  if (!placeholder.parentNode) return; // the list was refreshed meanwhile
  const firstHeading = $('h2', page);
  const lastHeading = $$('h2', placeholder.parentNode).at(-1);
  if (firstHeading?.textContent === lastHeading.textContent) firstHeading.remove();
  placeholder.replaceWith(page);
}

const countRows = root => $$('[data-chat]:not([data-pinned], [data-folder] *)', root).length;

async function fetchRows(count) {
  const rows = await fetchList({ count });
  while (countRows(rows) < count && $('[data-cursor]', rows)) {
    await replaceWithNextPage($('[data-cursor]', rows), count - countRows(rows));
  }
  return rows;
}

const topOf = row => row.getBoundingClientRect().top - list.getBoundingClientRect().top;

// The reader's place: how many rows there are, and where some of those in view stand.
function currentPlace() {
  const rows = $$('[data-chat]', list)
    .filter(row => row.checkVisibility())
    .map(row => ({ chat: row.dataset.chat, top: topOf(row) }));
  const inView = list.scrollTop > 0 ? rows.filter(row => row.top >= 0).slice(0, ANCHOR_ROWS) : [];
  return { count: countRows(list), inView };
}

// It goes by the lowest of those rows, since one that has had a new message has moved to the top.
function returnTo({ inView }) {
  const present = inView.filter(({ chat }) => rowOf(chat));
  const shifts = present.map(row => topOf(rowOf(row.chat)) - row.top);
  if (shifts.length) list.scrollTop += Math.max(...shifts);
}

// Loads the rows that have not been scrolled to.
export async function showAll(most) {
  while (countRows(list) < most && $('[data-cursor]', list)) {
    await replaceWithNextPage($('[data-cursor]', list), most - countRows(list));
  }
  afterListChanged();
}

export async function refresh() {
  const thisRefresh = ++newestRefresh;
  const fresh = await fetchRows(placeOnLastPage?.count ?? countRows(list)).catch(() => null);
  skippedRefresh = Boolean($('input:not(.select)', list)); // a title is being typed
  if (!fresh || thisRefresh !== newestRefresh || skippedRefresh) return;

  const focused = list.contains(document.activeElement) ? document.activeElement : null;
  const place = placeOnLastPage ?? currentPlace();
  placeOnLastPage = null;
  for (const { dataset } of $$('[data-folder][open]', list)) {
    $(`[data-folder="${dataset.folder}"]`, fresh)?.toggleAttribute('open');
  }
  list.replaceChildren(fresh);
  returnTo(place);
  if (focused) {
    const itsNewRow = rowOf(focused.closest('li')?.dataset.chat);
    // Once selection.js has put its boxes back.
    queueMicrotask(() => itsNewRow?.querySelector(focused.tagName)?.focus({ preventScroll: true }));
  }
  afterListChanged();
}

for (const kind of ['changed', 'deleted', 'watching']) news.addEventListener(kind, refresh);
news.addEventListener('deleted', ({ detail }) => {
  for (const id of detail.chats) drafts.forget(id);
});

// The filter, the place in the list and a closed sidebar last from one page to the next.
filter.onchange = () => {
  sessionStorage.filter = filter.value;
  placeOnLastPage = null;
  list.scrollTop = 0;
  refresh();
};
if ([...filter.options].some(option => option.value === sessionStorage.filter)) filter.value = sessionStorage.filter;
if (placeOnLastPage?.inView.length) returnTo(placeOnLastPage);
else placeOnLastPage = null;
if (placeOnLastPage || filter.value) refresh(); // the page came with only the first rows of all chats
addEventListener('pagehide', () => {
  sessionStorage.place = JSON.stringify(placeOnLastPage ?? currentPlace());
});
document.body.classList.toggle('toggled', !phone.matches && localStorage.sidebar === 'closed');
afterListChanged();

// "toggled" is the opposite of the usual: open on a phone, and closed elsewhere.
actions['toggle-sidebar'] = () => {
  const isToggled = document.body.classList.toggle('toggled');
  const isOpen = phone.matches ? isToggled : !isToggled;
  if (!phone.matches) localStorage.sidebar = isOpen ? '' : 'closed';
  $('main').inert = phone.matches && isOpen;
  $(isOpen ? '#sidebar button' : '#open-sidebar').focus();
};
phone.onchange = () => {
  document.body.classList.remove('toggled');
  $('main').inert = false;
};

function labelMenuItem(action, isOn) {
  const item = $(`[data-do=${action}]`, menu);
  item.textContent = isOn ? item.dataset.on : item.dataset.off;
}

actions['chat-menu'] = button => {
  chosen = { ...button.closest('li').dataset };
  labelMenuItem('pin', 'pinned' in chosen);
  labelMenuItem('archive', 'archived' in chosen);
  menu.showPopover();
  placeMenu(menu, button);
  $('button', menu).focus();
};

async function updateChosen(fields) {
  await fetchHtml(`/chat/${chosen.chat}/update`, fields);
  await refresh();
}

actions.pin = () => updateChosen({ pinned: !('pinned' in chosen) });
actions.archive = () => updateChosen({ archived: !('archived' in chosen) });
actions.move = async () => (await folders()).offerToMove(chosen);
actions['new-folder'] = async () => (await folders()).openDialog();
actions.export = () => location.assign(`/chat/${chosen.chat}/export`);
actions.print = () => location.assign(`/chat/${chosen.chat}/print`);
actions.share = async () => (await load('shares')).openDialog(chosen.chat);
actions.select = async () => (await load('selection')).begin(chosen);

export async function deleteChat(id) {
  const url = `/chat/${id}/delete`;
  const isConfirmed = await askToConfirm(phrases.deleteChat, await fetchHtml(url));
  if (!isConfirmed) return;
  await fetchHtml(url, { keep_notes: Boolean($('#keep-notes')?.checked) });
  if (location.pathname === `/chat/${id}`) goToNewChat();
  else await refresh();
}

actions.delete = () => deleteChat(chosen.chat);

actions.rename = () => {
  const link = $('a', rowOf(chosen.chat));
  const box = fromTemplate('#rename-box');
  const finish = toastingErrors(async ({ save }) => {
    box.onblur = null;
    box.replaceWith(link);
    link.focus();
    const isNewTitle = box.value.trim() && box.value !== link.textContent;
    if (save && isNewTitle) await updateChosen({ title: box.value });
    else if (skippedRefresh) await refresh();
  });
  box.value = link.textContent;
  box.onblur = () => finish({ save: true });
  box.onkeydown = event => {
    if (isComposing(event) || !['Enter', 'Escape'].includes(event.key)) return;
    event.preventDefault();
    finish({ save: event.key === 'Enter' });
  };
  link.replaceWith(box);
  box.focus();
  box.select();
};

// Search. This much is here so that nothing which is typed while the rest loads is lost.

const search = () => load('search');

actions.search = async () => {
  $('#search').showModal();
  $('#search input').select();
  await (await search()).showResults();
};

$('#search').onkeydown = toastingErrors(async event => {
  const isEnterInBox = event.key === 'Enter' && event.target.matches('input');
  if (isEnterInBox) event.preventDefault(); // it would submit the form, which closes the dialog
  if (isComposing(event)) return;
  if (event.key === 'Escape') {
    event.preventDefault(); // or it would stop the reply too
    $('#search').close();
  } else if (isEnterInBox) {
    await (await search()).openTheFirst();
  }
});

// Shortcuts

actions.shortcuts = () => $('#shortcuts').showModal();

// Each with Ctrl or Cmd. They go by the key's position, so that they work on an Arabic layout too.
const SHORTCUTS = {
  KeyK: actions.search,
  Slash: actions.shortcuts,
  ShiftKeyS: actions['toggle-sidebar'],
  ShiftKeyO: () => location.assign('/'),
};

document.addEventListener('keydown', event => {
  const coversThePage = $('main').inert;
  if (event.key === 'Escape' && coversThePage && !isOverlayOpen() && !event.defaultPrevented) {
    event.preventDefault();
    actions['toggle-sidebar']();
  }

  const shortcut = SHORTCUTS[event.shiftKey ? `Shift${event.code}` : event.code];
  if (shortcut && (event.ctrlKey || event.metaKey)) {
    event.preventDefault();
    toastingErrors(shortcut)();
  }
});
