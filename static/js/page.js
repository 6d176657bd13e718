// What every script here needs: elements, requests, actions and short notices.
const TOAST_MS = 4000;
const WORKER_DELAY_MS = 3000; // so that it is not part of loading the page
const MENU_MARGIN_PX = 8;
const MENU_GAP_PX = 4;

export const $ = (selector, root = document) => root.querySelector(selector);
export const $$ = (selector, root = document) => [...root.querySelectorAll(selector)];
export const phrases = $('#phrases').dataset;
export const fromTemplate = id => $(id).content.firstElementChild.cloneNode(true);
export const isOverlayOpen = () => Boolean($(':popover-open, :modal'));
// Whoever leaves a temporary chat that has gone must not find themselves typing into one that is kept.
export const goToNewChat = () => location.replace($('[data-temporary]') ? '/?temporary=1' : '/');
export const headers = { 'X-Requested-With': 'fetch', 'X-CSRFToken': document.body.dataset.csrf };

// Safari ends composition before the keydown of the Enter that confirms it, and marks it only with 229.
export const isComposing = event => event.isComposing || event.keyCode === 229;

const zone = Intl.DateTimeFormat().resolvedOptions().timeZone;
export const timeZone = zone && zone !== 'Etc/Unknown' ? zone : 'UTC';
export const setCookie = (name, value) => {
  document.cookie = `${name}=${encodeURIComponent(value)}; path=/; max-age=31536000; samesite=lax`;
};
setCookie('timeZone', timeZone);

export function parseHtml(html) {
  const template = document.createElement('template');
  template.innerHTML = html;
  return template.content;
}

// A form that signs out ends this page's socket too, but its own answer says where to go.
let isSigningOut = false;
document.addEventListener('submit', event => {
  isSigningOut ||= !event.defaultPrevented && 'signsOut' in event.target.dataset;
});

export function goToSignIn() {
  if (!isSigningOut)
    location.assign(`/accounts/login/?next=${encodeURIComponent(location.pathname + location.search)}`);
}

let connection = new AbortController();

// Gives up the requests that are on their way, which on a dead connection would wait for minutes.
export function abandonRequests() {
  connection.abort();
  connection = new AbortController();
}

// GET, or POST if there are fields. Throws an error whose message can be shown.
export async function fetchHtml(url, fields, { timeout, keepalive } = {}) {
  const body = fields?.has?.('file') ? fields : new URLSearchParams(fields);
  const options = fields ? { method: 'POST', body, keepalive } : { signal: connection.signal };
  if (timeout) options.signal = AbortSignal.timeout(timeout);
  const response = await fetch(url, { headers, ...options }).catch(() => null);
  if (response?.ok) return parseHtml(await response.text());
  if (response?.status === 401) goToSignIn();
  const refusal = await response?.json().catch(() => null);
  const error = new Error(refusal?.error.message ?? phrases.offline);
  error.status = response?.status;
  throw error;
}

const modules = new Map();
let failedLoads = 0;

// Loads a script when it is first needed. A browser remembers that an address failed, so each try has another.
export function load(name) {
  function fail() {
    failedLoads++;
    modules.delete(name);
    throw new Error(phrases.offline);
  }
  if (!modules.has(name)) modules.set(name, import(`./${name}.js${failedLoads ? `?${failedLoads}` : ''}`).catch(fail));
  return modules.get(name);
}

let toastTimer;
export function toast(text, { lasting = false } = {}) {
  clearTimeout(toastTimer);
  Object.assign($('#toast'), { hidden: !text, textContent: text });
  if (text && !lasting) toastTimer = setTimeout(() => toast(''), TOAST_MS);
}

export async function copy(text) {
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

// Wraps a handler, so that the user sees why it failed.
export function toastingErrors(work) {
  return async (...given) => {
    try {
      await work(...given);
    } catch (error) {
      toast(error.message);
    }
  };
}

// Elements name their action in data-do.
export const actions = {};
document.addEventListener('click', event => {
  const element = event.target.closest('[data-do]');
  if (!element) return;
  element.closest('[popover]')?.hidePopover();
  toastingErrors(actions[element.dataset.do])(element);
});

// Opens a dialog, and resolves to the value of the button that closed it.
export function answerOf(dialog) {
  dialog.returnValue = '';
  dialog.showModal();
  return new Promise(resolve => dialog.addEventListener('close', () => resolve(dialog.returnValue), { once: true }));
}

export function askToConfirm(question, details = '', { isFinal = true } = {}) {
  $('#confirm-is-final').hidden = !isFinal;
  $('#confirm-question').textContent = question;
  $('#confirm-details').replaceChildren(details);
  return answerOf($('#confirm'));
}

// Posts a form, which keeps what was typed, and puts the answer in its <output>. Returns whether it was taken.
export async function submit(event, url, onRefusal) {
  event.preventDefault();
  const form = event.target;
  const output = $('output', form);
  output.value = '';
  const answer = await fetchHtml(url, new FormData(form, event.submitter)).catch(error => error);
  output.classList.toggle('danger', answer instanceof Error);
  output.value = answer.message ?? answer.textContent;
  if (answer instanceof Error) onRefusal?.(answer);
  return !(answer instanceof Error);
}

export function warnOfUnsaved(hasUnsaved) {
  addEventListener('beforeunload', event => {
    if (hasUnsaved() && !isSigningOut) event.preventDefault();
  });
}

export function placeMenu(menu, anchor) {
  const box = anchor.getBoundingClientRect();
  const start = document.dir === 'rtl' ? box.right - menu.offsetWidth : box.left;
  const left = Math.min(start, innerWidth - menu.offsetWidth - MENU_MARGIN_PX);
  const fitsBelow = box.bottom + menu.offsetHeight < innerHeight;
  const top = fitsBelow ? box.bottom + MENU_GAP_PX : box.top - menu.offsetHeight - MENU_GAP_PX;
  menu.style.left = `${Math.max(MENU_MARGIN_PX, left)}px`;
  menu.style.top = `${Math.max(MENU_MARGIN_PX, top)}px`;
}

for (const button of $$('[popovertarget]')) {
  const menu = button.popoverTargetElement;
  menu.addEventListener('beforetoggle', () => requestAnimationFrame(() => placeMenu(menu, button)));
}

// It only shows a plain page when offline, so nobody is told if the browser refuses it.
setTimeout(() => navigator.serviceWorker?.register('/service-worker.js').catch(() => {}), WORKER_DELAY_MS);
