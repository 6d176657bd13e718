// What every script here needs: elements, requests, actions and short notices.
export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const phrases = $('#phrases').dataset;
export const fromTemplate = id => $(id).content.firstElementChild.cloneNode(true);
export const headers = { 'X-Requested-With': 'fetch', 'X-CSRFToken': document.body.dataset.csrf };

// Safari ends composition before the keydown of the Enter that confirms it, and marks it only with 229.
export const composing = event => event.isComposing || event.keyCode === 229;

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const timeZone = zone && zone !== 'Etc/Unknown' ? zone : 'UTC';
export const remember = (name, value) => {
  document.cookie = `${name}=${encodeURIComponent(value)}; path=/; max-age=31536000; samesite=lax`;
};
remember('timeZone', timeZone);

export function parse(html) {
  const template = document.createElement('template');
  template.innerHTML = html;
  return template.content;
}

export const signIn = () => location.assign(`/accounts/login/?next=${encodeURIComponent(location.pathname)}`);

// GET, or POST if there are fields. Throws an error whose message can be shown.
export async function ask(url, fields) {
  const options = fields ? { method: 'POST', body: new URLSearchParams(fields) } : {};
  const response = await fetch(url, { headers, ...options }).catch(() => null);
  if (response?.ok) return parse(await response.text());
  if (response?.status === 401) signIn();
  const said = await response?.json().catch(() => null);
  throw Object.assign(new Error(said?.error.message ?? phrases.offline), { status: response?.status });
}

let toastTimer;
export function toast(text, lasting = false) {
  clearTimeout(toastTimer);
  Object.assign($('#toast'), { hidden: !text, textContent: text });
  if (text && !lasting) toastTimer = setTimeout(() => toast(''), 4000);
}

export const reporting = work => async (...given) => {
  try {
    await work(...given);
  } catch (error) {
    toast(error.message);
  }
};

// Elements name their action in data-do.
export const actions = {};
document.addEventListener('click', event => {
  const element = event.target.closest('[data-do]');
  if (!element) return;
  element.closest('[popover]')?.hidePopover();
  reporting(actions[element.dataset.do])(element);
});

export function answer(dialog) {
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise(resolve => dialog.addEventListener('close', () => resolve(dialog.returnValue), { once: true }));
}

export function confirmed(question) {
  $('#confirm-question').textContent = question;
  return answer($('#confirm'));
}

export function place(menu, anchor) {
  const box = anchor.getBoundingClientRect();
  const start = document.dir === 'rtl' ? box.right - menu.offsetWidth : box.left;
  const below = box.bottom + menu.offsetHeight < innerHeight;
  menu.style.left = `${Math.max(8, Math.min(start, innerWidth - menu.offsetWidth - 8))}px`;
  menu.style.top = `${Math.max(8, below ? box.bottom + 4 : box.top - menu.offsetHeight - 4)}px`;
}
for (const button of $$('[popovertarget]')) {
  const menu = button.popoverTargetElement;
  menu.addEventListener('beforetoggle', () => requestAnimationFrame(() => place(menu, button)));
}

export const draftKey = chat => `draft:${document.body.dataset.user}:${chat}`;
document.addEventListener('submit', event => {
  if (event.defaultPrevented || !('forgetsDrafts' in event.target.dataset)) return;
  sessionStorage.clear();
  for (const key of Object.keys(localStorage)) if (key.startsWith(draftKey(''))) localStorage.removeItem(key);
});
