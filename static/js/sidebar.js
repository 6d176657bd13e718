// The list of chats, its menu, search, and the shortcuts.
import { $, $$, actions, ask, composing, confirmed, draftKey, fromTemplate, phrases, place, reporting } from './page.js';
import { news } from './socket.js';

const list = $('#chats'), filter = $('#filter'), menu = $('#chat-menu'), phone = matchMedia('(width < 48rem)');
const row = id => $(`li[data-chat="${id}"]`, list);
let chosen, refreshing = 0, stale = false;

const more = new IntersectionObserver(reporting(async entries => {
  for (const { target } of entries.filter(entry => entry.isIntersecting)) {
    more.unobserve(target);
    const page = await ask(`/sidebar?${new URLSearchParams({ show: filter.value, cursor: target.dataset.cursor })}`);
    if ($('h2', page)?.textContent === $$('h2', list).at(-1).textContent) $('h2', page).remove();
    target.replaceWith(page);
    mark();
  }
}), { root: list, rootMargin: '300px' });

export function mark() {
  for (const link of $$('a', list)) link.ariaCurrent = link.pathname === location.pathname ? 'page' : null;
  if ($('[data-cursor]', list)) more.observe($('[data-cursor]', list));
}

async function refresh() {
  const turn = ++refreshing;
  const query = new URLSearchParams({ show: filter.value, count: $$('li:not([data-pinned])', list).length });
  const fresh = await ask(`/sidebar?${query}`).catch(() => null);
  stale = Boolean($('input', list)); // a title is being typed
  if (!fresh || turn !== refreshing || stale) return;
  const focused = list.contains(document.activeElement) && document.activeElement;
  list.replaceChildren(fresh);
  if (focused) row(focused.closest('li')?.dataset.chat)?.querySelector(focused.tagName).focus();
  mark();
}

for (const kind of ['changed', 'deleted', 'watching']) news.addEventListener(kind, refresh);
news.addEventListener('deleted', ({ detail }) => {
  for (const id of detail.chats) for (const store of [localStorage, sessionStorage]) store.removeItem(draftKey(id));
});
filter.onchange = () => {
  sessionStorage.filter = filter.value;
  refresh();
};
if ([...filter.options].some(option => option.value === sessionStorage.filter)) filter.value = sessionStorage.filter;
list.scrollTop = sessionStorage.scroll ?? 0;
addEventListener('pagehide', () => { sessionStorage.scroll = list.scrollTop; });
document.body.classList.toggle('toggled', !phone.matches && localStorage.sidebar === 'closed');
mark();

const update = async fields => {
  await ask(`/chat/${chosen.chat}/update`, fields);
  await refresh();
};

Object.assign(actions, {
  'toggle-sidebar'() {
    const toggled = document.body.classList.toggle('toggled');
    if (!phone.matches) localStorage.sidebar = toggled ? 'closed' : '';
    $('main').inert = phone.matches && toggled;
    $(toggled === phone.matches ? '#sidebar button' : '#open-sidebar').focus();
  },
  'chat-menu'(button) {
    chosen = { ...button.closest('li').dataset };
    for (const [name, on] of [['pin', 'pinned' in chosen], ['archive', 'archived' in chosen]]) {
      const item = $(`[data-do=${name}]`, menu);
      item.textContent = item.dataset[on ? 'on' : 'off'];
    }
    menu.showPopover();
    place(menu, button);
    $('button', menu).focus();
  },
  pin: () => update({ pinned: !('pinned' in chosen) }),
  archive: () => update({ archived: !('archived' in chosen) }),
  export: () => location.assign(`/chat/${chosen.chat}/export`),
  async delete() {
    if (!await confirmed(phrases.deleteChat)) return;
    await ask(`/chat/${chosen.chat}/delete`, {});
    if (location.pathname === `/chat/${chosen.chat}`) location.replace('/');
    else await refresh();
  },
  rename() {
    const link = $('a', row(chosen.chat)), box = fromTemplate('#rename-box');
    const end = reporting(async keep => {
      box.onblur = null;
      box.replaceWith(link);
      link.focus();
      if (keep && box.value.trim() && box.value !== link.textContent) await update({ title: box.value });
      else if (stale) await refresh();
    });
    box.value = link.textContent;
    box.onblur = () => end(true);
    box.onkeydown = event => {
      if (composing(event) || !['Enter', 'Escape'].includes(event.key)) return;
      event.preventDefault();
      end(event.key === 'Enter');
    };
    link.replaceWith(box);
    box.focus();
    box.select();
  },
  shortcuts: () => $('#shortcuts').showModal(),
  search() {
    $('#search').showModal();
    query.select();
    return find();
  },
});
phone.onchange = () => {
  document.body.classList.remove('toggled');
  $('main').inert = false;
};

const query = $('#search input');
let searching = 0, typing;
async function find() {
  const turn = ++searching, found = await ask(`/search?${new URLSearchParams({ q: query.value })}`);
  if (turn === searching) $('#results').replaceChildren(found);
}
query.oninput = () => {
  clearTimeout(typing);
  typing = setTimeout(reporting(find), 120);
};
$('#search').onkeydown = reporting(async event => {
  const stops = [query, ...$$('#results a')], step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const enter = event.key === 'Enter' && event.target === query;
  if (enter || (step && !composing(event))) event.preventDefault();
  if (composing(event)) return;
  if (step) stops[stops.indexOf(event.target) + step]?.focus();
  if (event.key === 'Escape') $('#search').close();
  if (enter) {
    clearTimeout(typing);
    await find();
    $('#results a')?.click();
  }
});

// By key position, so that they work on an Arabic layout too.
const SHORTCUTS = {
  KeyK: actions.search,
  Slash: actions.shortcuts,
  ShiftKeyS: actions['toggle-sidebar'],
  ShiftKeyO: () => location.assign('/'),
};
document.addEventListener('keydown', event => {
  const run = (event.ctrlKey || event.metaKey) && SHORTCUTS[`${event.shiftKey ? 'Shift' : ''}${event.code}`];
  if (event.key === 'Escape' && $('main').inert && !$(':popover-open, dialog[open]')) actions['toggle-sidebar']();
  if (!run) return;
  event.preventDefault();
  reporting(run)();
});
