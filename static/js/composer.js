// The message box: typing, attachments, drafts, and the queue of messages that wait their turn.
import { $, actions, composing, draftKey, fromTemplate, phrases } from './page.js';
import { newId } from './socket.js';
import { chat } from './thread.js';

const form = $('#composer'), box = $('#box'), limits = form.dataset;
export const queue = []; // the first stays here until the server has stored it
export const events = new EventTarget();
let files = [], key = draftKey(chat.chat), saved = sessionStorage.getItem(key) || localStorage.getItem(key) || '';

export function refuse(sentence) {
  Object.assign($('#refusal'), { hidden: !sentence, textContent: sentence });
}

function dominantDirection(text) {
  const words = text.slice(0, 2000).match(/\p{L}+/gu) ?? [];
  const rightToLeft = words.filter(word => /^[\u0590-\u08ff]/.test(word)).length;
  return words.length ? (2 * rightToLeft >= words.length ? 'rtl' : 'ltr') : document.dir;
}

function chips(list, items, label, remove) {
  list.replaceChildren(...items.map(item => {
    const chip = fromTemplate('#chip');
    $('bdi', chip).textContent = label(item);
    $('button', chip).onclick = () => {
      remove(item);
      draw();
      box.focus();
    };
    return chip;
  }));
}

export function draw() {
  box.dir = dominantDirection(box.value);
  form.style.minBlockSize = `${form.offsetHeight}px`; // or measuring would move the messages, as scrolling does
  box.style.blockSize = 'auto';
  box.style.blockSize = `${box.scrollHeight}px`;
  form.style.minBlockSize = '';
  chips($('#files'), files, file => file.name, file => { files = files.filter(other => other !== file); });
  const waiting = queue.filter(message => !message.sent), label = message => message.text || message.files[0].name;
  chips($('#queue'), waiting, label, message => queue.splice(queue.indexOf(message), 1));
  saveDraft();
}

// Each tab keeps its own copy as well, and removes only what it wrote, so that tabs cannot erase each other's.
function saveDraft() {
  const unsent = [...queue.map(message => message.text), box.value].filter(Boolean).join('\n\n');
  const next = draftKey(chat.mode === 'none' ? '' : chat.chat);
  if (unsent === saved && next === key) return;
  for (const store of [sessionStorage, localStorage]) {
    if (store.getItem(key) === saved) store.removeItem(key);
    if (unsent && unsent.length < 1e6) store.setItem(next, unsent);
  }
  [key, saved] = [next, unsent];
}

// What was waiting goes back into the box, from the queue or from elsewhere.
export function takeBack(messages = queue.splice(0)) {
  box.value = [...messages.map(message => message.text), box.value].filter(Boolean).join('\n\n');
  files = [...messages.flatMap(message => message.files), ...files];
  draw();
}

const dataUrl = file => new Promise((resolve, reject) => {
  const reader = Object.assign(new FileReader(), { onload: () => resolve(reader.result), onerror: () => reject(reader.error) });
  reader.readAsDataURL(file);
});

export async function partsOf({ text, files: attached }) {
  const parts = attached.map(async file => ({ type: 'file', filename: file.name, mediaType: file.type, url: await dataUrl(file) }));
  return [...await Promise.all(parts), { type: 'text', text }];
}

function attach(added) {
  const all = [...files, ...added], sizes = all.map(file => file.size);
  const fits = all.length <= limits.files && Math.max(...sizes) <= limits.fileBytes
    && sizes.reduce((sum, size) => sum + size, 0) <= limits.filesBytes;
  refuse(fits ? '' : limits.tooLarge);
  if (fits) files = all;
  draw();
  box.focus();
}

// It has no Shift+Enter, so there Enter breaks the line and the button sends.
const onScreenKeyboard = () => matchMedia('(hover: none)').matches && visualViewport.height < screen.availHeight * 0.7;

export function sendsOnEnter(event) {
  if (event.key !== 'Enter' || event.shiftKey || composing(event) || onScreenKeyboard()) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

form.onsubmit = event => {
  event.preventDefault();
  if (!box.value.trim() && !files.length) return refuse(phrases.blank);
  refuse('');
  queue.push({ id: newId(), text: box.value, files });
  [box.value, files] = ['', []];
  events.dispatchEvent(new Event('queued'));
  draw();
};
box.onkeydown = sendsOnEnter;
box.oninput = draw;
box.onpaste = event => {
  // Office apps put a picture of copied text on the clipboard too.
  if (!event.clipboardData.files.length || event.clipboardData.types.includes('text/rtf')) return;
  event.preventDefault();
  attach(event.clipboardData.files);
};
actions.attach = () => $('#picker').click();
$('#picker').onchange = ({ target }) => {
  attach(target.files);
  target.value = '';
};
for (const kind of ['dragover', 'dragleave', 'drop']) {
  document.addEventListener(kind, event => {
    if (!event.dataTransfer.types.includes('Files')) return;
    event.preventDefault();
    document.body.classList.toggle('dropping', kind === 'dragover');
    if (kind === 'drop') attach(event.dataTransfer.files);
  });
}

addEventListener('beforeunload', event => {
  if (files.length || queue.some(message => message.files.length)) event.preventDefault(); // drafts hold only text
});

box.value ||= saved;
sessionStorage.setItem(key, saved);
draw();
if (matchMedia('(hover: hover)').matches) box.focus();
