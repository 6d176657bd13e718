// Records the microphone, and puts what was said into the message box. It is loaded when first needed.
import { draw, showRefusal } from './composer.js';
import { $, actions, fetchHtml, isOverlayOpen, warnOfUnsaved } from './page.js';
import { chat } from './thread.js';

const BITS_A_SECOND = 32_000;

const button = $('#dictate');
const box = $('#box');
const words = button.dataset;
let recorder = null;
let unsent = null; // {audio, seconds}: a recording whose sending failed
let isBusy = false;

function say(sentence) {
  $('#dictation').hidden = !sentence;
  $('#dictation span').textContent = sentence;
}

export async function toggle() {
  if (recorder) return recorder.stop();
  if (isBusy) return;
  isBusy = true;
  showRefusal('');
  try {
    unsent ??= await record();
    if (unsent) await send();
  } finally {
    isBusy = false;
  }
}

// Resolves to nothing if it is refused or cancelled.
async function record() {
  const microphone = await navigator.mediaDevices.getUserMedia({ audio: true }).catch(() => null);
  if (!microphone) return showRefusal(words.noMicrophone);
  const chunks = [];
  const began = performance.now();
  const own = (recorder = new MediaRecorder(microphone, { audioBitsPerSecond: BITS_A_SECOND }));
  own.ondataavailable = ({ data }) => chunks.push(data);
  const limit = setTimeout(() => own.stop(), words.mostSeconds * 1000);
  button.ariaPressed = true;
  say(words.recording);
  await new Promise(resolve => {
    own.onstop = resolve;
    own.start();
  });
  clearTimeout(limit);
  for (const track of microphone.getTracks()) track.stop();
  button.ariaPressed = false;
  say('');
  const isCancelled = recorder !== own;
  recorder = null;
  const audio = new Blob(chunks, { type: chunks[0]?.type });
  return isCancelled ? null : { audio, seconds: Math.ceil((performance.now() - began) / 1000) };
}

async function send() {
  const recording = unsent;
  const fields = new FormData();
  fields.set('file', recording.audio);
  const query = new URLSearchParams({ agent: chat.agent, chat: chat.chat, seconds: recording.seconds });
  say(words.writing);
  const answer = await fetchHtml(`/dictation?${query}`, fields).catch(error => error);
  if (unsent !== recording) return; // it was cancelled
  const hasFailed = answer instanceof Error;
  const wouldBeRefusedAgain = answer.status < 429;
  if (!hasFailed || wouldBeRefusedAgain) unsent = null;
  if (hasFailed) showRefusal(answer.message);
  else insert(answer.textContent);
  say(unsent ? words.tryAgain : '');
}

function insert(text) {
  const needsSpace = text && /\S$/.test(box.value.slice(0, box.selectionEnd));
  box.setRangeText(needsSpace ? ` ${text}` : text, box.selectionEnd, box.selectionEnd, 'end');
  draw();
  box.focus();
}

function cancel() {
  const cancelled = recorder;
  recorder = unsent = null;
  cancelled?.stop();
  say('');
  showRefusal('');
  button.focus();
}

function cancelOnEscape(event) {
  if (event.key !== 'Escape' || !(recorder || unsent) || isOverlayOpen()) return;
  event.preventDefault(); // or it would stop the reply too
  cancel();
}

actions['cancel-dictation'] = cancel;
document.addEventListener('keydown', cancelOnEscape, { capture: true });

// Sending would leave the spoken words behind, so it finishes the recording instead.
function finishInsteadOfSending(event) {
  if (!recorder || event.target.id !== 'composer') return;
  event.preventDefault();
  event.stopPropagation();
  recorder.stop();
}

document.addEventListener('submit', finishInsteadOfSending, { capture: true });
warnOfUnsaved(() => recorder || unsent);
