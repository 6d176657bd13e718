// Offers saved prompts while the message box holds a slash and one line. It is loaded at the first slash.
import { draw } from './composer.js';
import { $, $$, fetchHtml, isComposing } from './page.js';

const box = $('#box');
let menu = null;
let isFetching = false;
let isDismissed = false;

const folded = text => text.normalize('NFKD').replace(/\p{M}/gu, '').toLowerCase();
const typed = () => box.value.match(/^\/(.{0,60})$/)?.[1];
const options = () => (menu && !menu.hidden ? $$('[role=option]:not([hidden])', menu) : []);

export async function follow() {
  if (typed() === undefined) isDismissed = false;
  if (typed() === undefined || isDismissed) return close();
  if (!menu && !isFetching) await open();
  if (menu) narrow();
}

// Each time, since another tab may have changed them.
async function open() {
  isFetching = true;
  const fetched = await fetchHtml('/prompt-menu').catch(() => null);
  isFetching = false;
  if (!fetched || typed() === undefined || isDismissed) return;
  menu = fetched.firstElementChild;
  menu.onmousedown = event => event.preventDefault(); // so that the box keeps the focus
  menu.onclick = ({ target }) => target.closest('[role=option]') && take(target.closest('[role=option]'));
  $('#composer').before(menu);
  box.setAttribute('aria-controls', 'prompt-options');
  box.setAttribute('aria-autocomplete', 'list');
}

function close() {
  const closing = menu;
  menu = null; // first, since removing it may move the focus, which closes it again
  closing?.remove();
  for (const name of ['aria-controls', 'aria-autocomplete', 'aria-activedescendant']) box.removeAttribute(name);
}

function narrow() {
  const all = $$('[role=option]', menu);
  for (const option of all) option.hidden = !folded($('bdi', option).textContent).includes(folded(typed()));
  const first = all.find(option => !option.hidden);
  $('#prompt-options').hidden = !first;
  menu.hidden = !first && typed() !== ''; // it is only a message that begins with a slash
  mark(first);
}

function mark(marked) {
  for (const option of $$('[role=option]', menu)) option.ariaSelected = option === marked;
  if (marked) box.setAttribute('aria-activedescendant', marked.id);
  else box.removeAttribute('aria-activedescendant');
  marked?.scrollIntoView({ block: 'nearest' });
}

function take(option) {
  box.value = option.dataset.text;
  close();
  draw();
  box.focus();
}

function onKey(event) {
  if (!menu || menu.hidden || event.target !== box || isComposing(event) || event.shiftKey) return;
  const shown = options();
  const index = shown.findIndex(option => option.ariaSelected === 'true');
  if (event.key === 'Escape') {
    isDismissed = true;
    close();
  } else if (shown.length && event.key === 'Enter') {
    take(shown[index]);
  } else if (shown.length && ['ArrowDown', 'ArrowUp'].includes(event.key)) {
    mark(shown.at((index + (event.key === 'ArrowDown' ? 1 : -1)) % shown.length));
  } else {
    return;
  }
  event.preventDefault();
  event.stopPropagation(); // or the box would send, or the page stop the reply
}

$('#composer').addEventListener('keydown', onKey, { capture: true });
$('#composer').addEventListener('submit', () => {
  isDismissed = false;
  close();
});
box.addEventListener('input', follow); // chat.js tells it only of a text that begins with a slash
$('#dock').addEventListener('focusout', ({ relatedTarget }) => {
  if (relatedTarget !== box && !menu?.contains(relatedTarget)) close();
});
