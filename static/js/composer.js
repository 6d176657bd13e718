// The message box: typing, attachments, and the queue of messages that wait their turn.
import * as drafts from './drafts.js';
import { $, $$, actions, isComposing, fromTemplate, phrases, warnOfUnsaved } from './page.js';
import { newId } from './socket.js';
import { articles, chat, keepsChats } from './thread.js';

const TEMPORARY = ':temporary'; // names the draft of a temporary chat that has no message yet

const form = $('#composer');
const box = $('#box');
const limits = form.dataset;

const draftName = () => (keepsChats && chat.chat) || (chat.temporary ? TEMPORARY : '');
const unsent = drafts.takeUnsent(draftName());
// Only a reload goes on sending. Whoever comes back later, or in another tab, finds the words in the box.
const isReload = performance.getEntriesByType('navigation')[0]?.type === 'reload';
const resumed = isReload ? unsent.own.filter(item => item.chatId && !item.hasFiles) : [];
export const chatId = chat.chat || resumed[0]?.chatId || newId();

// Each is {id, text, files}, and replies.js adds how far it has come. The first stays until the server has stored it.
export const queue = resumed.map(message => ({ ...message, files: [] }));
export const events = new EventTarget();
let files = [];
let stored = null; // the message that the server has just taken, until the thread shows it

const isInThread = ({ id }) => articles().some(article => article.dataset.id === id);
const labelOf = message => message.text || message.files[0].name;

export function markStored() {
  stored = queue.shift();
}

export function showRefusal(sentence) {
  Object.assign($('#refusal'), { hidden: !sentence, textContent: sentence });
}

function dominantDirection(text) {
  const words = text.slice(0, 2000).match(/\p{L}+/gu) ?? [];
  if (!words.length) return document.dir;
  const rightToLeft = words.filter(word => /^[\u0590-\u08ff]/.test(word));
  return rightToLeft.length >= words.length / 2 ? 'rtl' : 'ltr';
}

export function chip(label, remove) {
  const element = fromTemplate('#chip');
  $('bdi', element).textContent = label;
  $('button', element).onclick = () => {
    const itsBox = $('textarea', element.closest('form') ?? form);
    remove();
    draw();
    itsBox.focus();
  };
  return element;
}

function fileChip(file) {
  return chip(file.name, () => {
    files = files.filter(other => other !== file);
  });
}

function queueChip(message) {
  return chip(labelOf(message), () => queue.splice(queue.indexOf(message), 1));
}

function fitBoxToText() {
  form.style.minBlockSize = `${form.offsetHeight}px`; // or measuring would move the messages, as scrolling does
  box.style.blockSize = 'auto';
  box.style.blockSize = `${box.scrollHeight}px`;
  form.style.minBlockSize = '';
}

export function draw() {
  box.dir = dominantDirection(box.value);
  fitBoxToText();
  const waiting = queue.filter(message => !message.wasSent);
  if (stored && (isInThread(stored) || queue[0]?.wasSent)) stored = null;
  const onItsWay = stored ?? queue.find(message => message.wasSent && !isInThread(message));
  $('#sending').hidden = !onItsWay;
  $('#sending .plain').textContent = onItsWay ? labelOf(onItsWay) : '';
  $('#files').replaceChildren(...files.map(fileChip));
  $('#queue').replaceChildren(...waiting.map(queueChip));
  saveDrafts();
}

function joinedWithBox(messages) {
  const texts = [...messages.map(message => message.text), box.value];
  return texts.filter(Boolean).join('\n\n');
}

export function saveDrafts() {
  const messages = queue.map(({ files: attached, parts, ...rest }) => ({
    ...rest,
    chatId,
    hasFiles: attached.length > 0,
  }));
  const edits = $$('.editor textarea').map(editBox => ({
    id: editBox.closest('article').dataset.key,
    text: editBox.value,
    isEdit: true,
  }));
  drafts.saveBox(draftName(), box.value);
  drafts.saveUnsent(draftName(), [...messages, ...edits]);
}

// Puts messages back into the box: the whole queue, unless others are given.
export function takeBack(messages = queue.splice(0)) {
  box.value = joinedWithBox(messages);
  files = [...messages.flatMap(message => message.files), ...files];
  draw();
}

// Keeps what has not been sent for the box of a new chat.
export function moveToNewChat() {
  const unsentText = joinedWithBox(queue.splice(0));
  drafts.forget(chat.chat);
  chat.chat = '';
  box.value = drafts.loadBox(draftName());
  takeBack([{ text: unsentText, files: [] }]);
}

function dataUrl(file) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve(reader.result);
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(file);
  });
}

async function filePart(file) {
  if (file.storedAt) return { type: 'file', filename: file.name, url: file.storedAt };
  return { type: 'file', filename: file.name, mediaType: file.type, url: await dataUrl(file) };
}

export async function partsOf(message) {
  const fileParts = await Promise.all(message.files.map(filePart));
  return [...fileParts, { type: 'text', text: message.text }];
}

// Says so if they do not. A file that is stored already has no size here.
export function fitInAMessage(all) {
  const sizes = all.map(file => file.size ?? 0);
  const total = sizes.reduce((sum, size) => sum + size, 0);
  const fits = all.length <= limits.files && Math.max(...sizes) <= limits.fileBytes && total <= limits.filesBytes;
  showRefusal(fits ? '' : limits.tooLarge);
  return fits;
}

function attach(added) {
  const all = [...files, ...added];
  if (fitInAMessage(all)) files = all;
  draw();
  box.focus();
}

// Such a keyboard has no Shift+Enter, so there Enter breaks the line and the button sends.
const hasOnScreenKeyboard = () =>
  matchMedia('(hover: none)').matches && visualViewport.height < screen.availHeight * 0.7;

export function sendOnEnter(event) {
  if (event.key !== 'Enter' || event.shiftKey || isComposing(event) || hasOnScreenKeyboard()) return;
  event.preventDefault();
  event.target.form.requestSubmit();
}

form.onsubmit = event => {
  event.preventDefault();
  if (!box.value.trim() && !files.length) return showRefusal(phrases.blank);
  showRefusal('');
  queue.push({ id: newId(), text: box.value, files });
  box.value = '';
  files = [];
  events.dispatchEvent(new Event('queued'));
  draw();
};
box.onkeydown = sendOnEnter;
box.oninput = draw;
export const takingPastedFiles = take => event => {
  // Office apps put a picture of copied text on the clipboard too.
  if (!event.clipboardData.files.length || event.clipboardData.types.includes('text/rtf')) return;
  event.preventDefault();
  take(event.clipboardData.files);
};
box.onpaste = takingPastedFiles(attach);

actions.attach = () => $('#picker').click();
$('#picker').onchange = ({ target }) => {
  attach(target.files);
  target.value = '';
};
for (const kind of ['dragover', 'dragleave', 'drop']) {
  document.addEventListener(kind, event => {
    if (!event.dataTransfer.types.includes('Files')) return;
    if (kind === 'drop' && !event.defaultPrevented) attach(event.dataTransfer.files);
    event.preventDefault();
    document.body.classList.toggle('dropping', kind === 'dragover');
  });
}

warnOfUnsaved(() => files.length || queue.some(message => message.files.length)); // drafts hold only text

$('#start-temporary')?.addEventListener('click', () => drafts.moveBoxToThisTab(TEMPORARY));

// The edits that were open, which chat.js opens again.
const isOfAShownMessage = ({ id }) => articles().some(article => article.dataset.key === id);
const leftOver = [...unsent.left, ...unsent.own].filter(item => !resumed.includes(item));
export const openEdits = leftOver.filter(item => item.isEdit && isOfAShownMessage(item));

const wasStored = item =>
  isInThread(item) || articles().some(({ dataset }) => item.isEdit && dataset.text === item.text);
const isInBox = ({ text }) => `\n\n${box.value}\n\n`.includes(`\n\n${text}\n\n`); // another tab has put it there
box.value ||= drafts.loadBox(draftName());
const forTheBox = leftOver.filter(item => !openEdits.includes(item) && !wasStored(item) && !isInBox(item));
takeBack(forTheBox.map(item => ({ ...item, files: [] })));
if (matchMedia('(hover: hover)').matches) box.focus();
