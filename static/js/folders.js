// Making folders, and moving chats in and out of them. It is loaded when first needed.
import { $, $$, fetchHtml, submit, toastingErrors } from './page.js';

const CHAT_TYPE = 'application/x-rawi-chat';

const list = $('#chats');
const dialog = $('#folder');
const title = $('#folder-title');
const choices = $('#folder-choices');
const form = $('#new-folder');

// The socket then tells the list that it has changed.
const move = toastingErrors((chat, folder) => fetchHtml(`/chat/${chat}/update`, { folder }));

function choice(moveTo, name, folder) {
  const button = Object.assign(document.createElement('button'), { className: 'item', textContent: name });
  button.onclick = () => {
    dialog.close();
    moveTo(folder);
  };
  return button;
}

export const offerToMove = row => openDialog(folder => move(row.chat, folder), 'inFolder' in row);

// With `moveTo`, it offers the folders to move to. Without, it only makes a new one.
export function openDialog(moveTo, isInAFolder) {
  const folders = moveTo ? $$('[data-folder]', list) : [];
  const buttons = folders.map(each => choice(moveTo, $('bdi', each).textContent, each.dataset.folder));
  if (isInAFolder) buttons.push(choice(moveTo, choices.dataset.none, ''));
  choices.replaceChildren(...buttons);
  title.textContent = moveTo ? title.dataset.move : title.dataset.new;
  form.reset();
  form.onsubmit = async event => {
    if (!(await submit(event, '/folders'))) return;
    const key = $('output', form).value;
    form.reset();
    dialog.close();
    if (moveTo) await moveTo(key);
    else location.assign(`/folders/${key}`);
  };
  dialog.showModal();
  (buttons[0] ?? $('input', form)).focus();
}

// A chat that is dropped on a folder moves into it, and one that is dropped elsewhere in the list moves out.
const placeUnder = event => event.target.closest('[data-folder]') ?? list;

list.addEventListener('dragstart', event => {
  const row = event.target.closest?.('[data-chat]:not([data-pinned])'); // which would not be seen to move
  if (row) event.dataTransfer.setData(CHAT_TYPE, row.dataset.chat);
});

for (const kind of ['dragover', 'dragleave', 'drop']) {
  list.addEventListener(kind, event => {
    if (!event.dataTransfer.types.includes(CHAT_TYPE)) return;
    event.preventDefault();
    const place = placeUnder(event);
    place.classList.toggle('receiving', kind === 'dragover');
    if (kind === 'drop') move(event.dataTransfer.getData(CHAT_TYPE), place.dataset.folder ?? '');
  });
}

// Which folders are open lasts through a refresh of the list, and from one page to the next.
const opened = new Set(JSON.parse(sessionStorage.openFolders ?? '[]'));

list.addEventListener(
  'toggle',
  ({ target }) => {
    opened[target.open ? 'add' : 'delete'](target.dataset.folder);
    sessionStorage.openFolders = JSON.stringify([...opened]);
  },
  { capture: true },
);

export function reopen() {
  for (const folder of $$('[data-folder]', list)) {
    folder.open = opened.has(folder.dataset.folder) || Boolean($('[aria-current]', folder));
  }
}
